#include "passes/remove_idle_narrows.hpp"

#include "ops/narrow.hpp"
#include "ops/registry.hpp"
#include "passes/find_grids.hpp"
#include "passes/remove_identities.hpp"

namespace tachy::passes {

void remove_idle_narrows(Graph& graph) {
  find_grids(graph);
  for (Layer& layer : graph.layers) {
    Node& node = layer.nodes.front();
    const auto* narrow = node.op->as<ops::Narrow>();
    if (narrow != nullptr && narrow->grid == graph.values[node.inputs[0]].grid) {
      node.op = ops::make("Identity");
    }
  }
  remove_identities(graph);
}

}  // namespace tachy::passes
