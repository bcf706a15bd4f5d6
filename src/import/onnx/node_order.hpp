#pragma once

#include <string>
#include <vector>

#include "import/onnx/messages.hpp"

namespace tachy::onnx {

/// The node's own name, or else that of its first output.
std::string label_of(const NodeMessage& node);

/// The nodes, each after those that it reads from and otherwise in the file's order: the format
/// asks for a sorted list, but common converters do not write one. Throws on a cycle, and on a
/// tensor that has no source or several.
std::vector<const NodeMessage*> sort_nodes(const GraphMessage& graph);

}  // namespace tachy::onnx
