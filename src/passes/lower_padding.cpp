#include "passes/lower_padding.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "ops/elements.hpp"
#include "ops/operands.hpp"
#include "passes/expansion.hpp"

namespace tachy::passes {
namespace {

void expand_pad(Expansion& expansion, const Node& node) {
  const Graph& graph = expansion.graph();
  const auto given = [&](std::size_t index) {
    return index < node.inputs.size() && node.inputs[index] != no_value;
  };
  // The output has a type, so the amounts and the axes are constants.
  const auto list = [&](std::size_t index) {
    return ops::load_all<std::int64_t>(graph.values[node.inputs[index]].constant);
  };
  const std::vector<std::int64_t> amounts = list(1);
  if (std::get<std::string>(node.op->attributes().at("mode")) != "constant" ||
      std::ranges::min(amounts) < 0 || std::ranges::max(amounts) == 0)
    return;

  ValueId padded = node.inputs[0];
  const std::size_t rank = graph.shape(padded).size();
  const auto axes = given(3) ? ops::distinct_axes(list(3), rank) : ops::leading_axes(rank);
  const ValueId filler = given(2) ? expansion.reshape(node.inputs[2], {}) : expansion.scalar(0);
  for (std::size_t index = axes.size(); index-- > 0;) {
    const auto margin = [&](std::int64_t amount) {
      Shape shape = graph.shape(padded);
      shape[axes[index]] = amount;
      return amount > 0 ? expansion.broadcast(filler, shape) : no_value;
    };
    std::vector<ValueId> parts{margin(amounts[index]), padded,
                               margin(amounts[axes.size() + index])};
    std::erase(parts, no_value);
    if (parts.size() > 1)
      padded = expansion.add("Concat", parts, {{"axis", static_cast<std::int64_t>(axes[index])}});
  }
}

}  // namespace

bool lower_padding(Graph& graph) { return Expansion::sweep(graph, {"Pad"}, expand_pad); }

}  // namespace tachy::passes
