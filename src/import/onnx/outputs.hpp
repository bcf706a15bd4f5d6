#pragma once

#include <span>
#include <string>

#include "import/onnx/messages.hpp"

namespace tachy::onnx {

/// Makes these tensors the outputs, and drops the nodes, weights and inputs that they do not need.
/// The names must outlive the graph, and its subgraphs must be closed.
void end_graph_at(GraphMessage& graph, std::span<const std::string> outputs);

}  // namespace tachy::onnx
