#include "engine/tactic_rules.hpp"

namespace tachy {

std::set<std::string_view> layer_names(const Graph& graph) {
  std::set<std::string_view> names;
  for (const Layer& layer : graph.layers) {
    for (const Node& node : layer.nodes) {
      for (const ValueId id : node.outputs) {
        if (id != no_value) names.insert(graph.values[id].name);
      }
    }
  }
  return names;
}

}  // namespace tachy
