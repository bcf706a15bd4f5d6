// If, Loop and Scan. ONNX lets their graphs read any tensor around them, and ours are closed.
#pragma once

#include <cstdint>
#include <functional>

#include "graph/graph.hpp"
#include "import/onnx/messages.hpp"
#include "import/onnx/translate.hpp"

namespace tachy::onnx {

/// Appends what the graphs of each node capture to the inputs of the node and of those graphs.
/// From then on a node's inputs are all that it reads.
void close_subgraphs(GraphMessage& graph, ModelMessage& model);

bool is_control_flow(const NodeMessage& node);

using ImportGraph = std::function<Graph(const GraphMessage&)>;

/// For a node whose graphs are closed.
TranslatedNode translate_control_flow(const NodeMessage& node, std::int64_t opset,
                                      TensorReader& tensors, const ImportGraph& import_graph);

}  // namespace tachy::onnx
