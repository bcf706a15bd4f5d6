#include "import/onnx/outputs.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "import/onnx/node_order.hpp"

namespace tachy::onnx {

void end_graph_at(GraphMessage& graph, std::span<const std::string> outputs) {
  std::vector<ValueInfoMessage> ports;
  for (const std::string& name : outputs) {
    const auto declared = std::ranges::find(graph.outputs, name, &ValueInfoMessage::name);
    ports.push_back(declared == graph.outputs.end() ? ValueInfoMessage{name} : *declared);
  }
  graph.outputs = std::move(ports);

  std::unordered_set<std::string_view> needed(outputs.begin(), outputs.end());
  const auto is_needed = [&](std::string_view name) {
    return !name.empty() && needed.contains(name);
  };
  const std::vector<const NodeMessage*> sorted = sort_nodes(graph);
  for (const NodeMessage* node : sorted | std::views::reverse) {
    if (std::ranges::any_of(node->outputs, is_needed))
      needed.insert(node->inputs.begin(), node->inputs.end());
  }
  std::erase_if(graph.nodes, [&](const NodeMessage& node) {
    return std::ranges::none_of(node.outputs, is_needed);
  });
  std::erase_if(graph.initializers,
                [&](const TensorMessage& tensor) { return !is_needed(tensor.name); });
  std::erase_if(graph.inputs,
                [&](const ValueInfoMessage& input) { return !is_needed(input.name); });
}

}  // namespace tachy::onnx
