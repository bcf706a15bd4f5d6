#include "passes/recognize_group_norm.hpp"

#include <memory>

#include "ops/group_normalization.hpp"
#include "passes/rewriter.hpp"

namespace tachy::passes {

void recognize_group_norm(Graph& graph) {
  Rewriter::sweep(graph, [&](Rewriter& rewriter, Plain back) {
    if (!back.is("Reshape")) return;
    const Plain norm = rewriter.private_producer(back.input(0));
    if (!norm.is("InstanceNormalization")) return;
    const Plain grouping = rewriter.private_producer(norm.input(0));
    if (!grouping.is("Reshape")) return;

    const auto& input = graph.values[grouping.input(0)].type;
    const auto& grouped = graph.values[grouping.output()].type;
    if (!input || !grouped || input != graph.values[back.output()].type ||
        input->shape.size() < 3 || element_count(input->shape) == 0 ||
        grouped->shape[0] != input->shape[0] || input->shape[1] % grouped->shape[1] != 0) {
      return;
    }
    auto op = std::make_shared<ops::GroupNormalization>();
    op->num_groups = grouped->shape[1];
    op->epsilon = norm.node->op->as<ops::GroupNormalization>()->epsilon;
    rewriter.replace(
        {grouping, norm, back},
        {Node{std::move(op), {grouping.input(0), norm.input(1), norm.input(2)}, {back.output()}}});
  });
}

}  // namespace tachy::passes
