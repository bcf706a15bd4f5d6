#include "passes/settle_macs.hpp"

#include "base/error.hpp"

namespace tachy::passes {
namespace {

void settle(const Graph& graph, Layer& layer) {
  if (!awaits_macs(layer) || !graph.values[layer.main().outputs.front()].type) return;
  layer.sources.front().macs =
      with_context([&] { return describe(layer); }, [&] { return graph.work(layer.main()).macs; });
}

}  // namespace

void settle_macs(Graph& graph) {
  for (Layer& layer : graph.layers) settle(graph, layer);
}

bool awaits_macs(const Layer& layer) {
  return !layer.sources.empty() && !layer.sources.front().macs;
}

void retire(Graph& graph, Layer& layer) {
  if (layer.main().op->kind() != OperatorKind::product || layer.sources.empty()) return;
  settle(graph, layer);
  TACHY_ASSERT(!awaits_macs(layer));
  graph.retired.push_back(layer.sources.front());
}

}  // namespace tachy::passes
