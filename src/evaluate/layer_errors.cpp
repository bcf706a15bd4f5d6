#include "evaluate/layer_errors.hpp"

#include <algorithm>
#include <map>

namespace tachy {

void trace_errors(const Graph& graph, std::span<LayerDifference> rows) {
  std::map<std::string_view, LayerDifference*> by_tensor;
  for (LayerDifference& row : rows) by_tensor.emplace(row.tensor, &row);

  // A value that was not compared passes on what reached it.
  std::vector<double> errors(graph.values.size());
  const auto settle = [&](ValueId id, double inherited, const Source& source) {
    const auto found = by_tensor.find(graph.values[id].name);
    errors[id] = inherited;
    if (found == by_tensor.end()) return;
    LayerDifference& row = *found->second;
    row.name = source.name;
    row.op = source.op;
    row.inherited = inherited;
    errors[id] = row.difference.relative_l2();
  };
  for (const GraphPort& port : graph.inputs) settle(port.value, 0, {port.name, "input"});
  for (const Layer& layer : graph.layers) {
    for (const Node& node : layer.nodes) {
      double inherited = 0;
      for (const ValueId id : node.inputs) {
        if (id != no_value) inherited = std::max(inherited, errors[id]);
      }
      for (const ValueId id : node.outputs) {
        if (id == no_value) continue;
        const Source unnamed{graph.values[id].name, std::string(layer.main().op->name())};
        settle(id, inherited, layer.sources.empty() ? unnamed : layer.sources.front());
      }
    }
  }
}

std::optional<std::size_t> find_entry(std::span<const LayerDifference> rows) {
  // Without it, the first rounding of a float would be infinitely more than nothing.
  constexpr double rounding = 1e-6;
  std::optional<std::size_t> entry;
  double steepest = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const LayerDifference& row = rows[index];
    if (row.difference.non_finite() != 0) return index;
    const double growth = row.difference.relative_l2() / (row.inherited + rounding);
    if (growth > steepest) {
      steepest = growth;
      entry = index;
    }
  }
  return entry;
}

}  // namespace tachy
