#include "passes/recognize_guarded_softmax.hpp"

#include <memory>

#include "ops/softmax.hpp"
#include "passes/linear.hpp"
#include "passes/rewriter.hpp"

namespace tachy::passes {

void recognize_guarded_softmax(Graph& graph) {
  Rewriter::sweep(graph, [&](Rewriter& rewriter, Plain where) {
    if (!where.is("Where")) return;
    const ValueId weights = where.input(2);
    const Plain test = rewriter.private_producer(where.input(0));
    const Plain softmax = rewriter.producer(weights);
    if (!test.is("IsNaN") || test.input(0) != weights || !softmax.is("Softmax") ||
        rewriter.uses(weights) != 2 || scalar_beside(graph, where.input(1), weights) != 0.0) {
      return;
    }
    auto guarded = std::make_shared<ops::Softmax>(*softmax.node->op->as<ops::Softmax>());
    guarded->nan_to_zero = true;
    rewriter.replace({softmax, test, where},
                     {Node{std::move(guarded), {softmax.input(0)}, {where.output()}}});
  });
}

}  // namespace tachy::passes
