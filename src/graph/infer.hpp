#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace tachy {

/// Sets the types of the values that `layer` computes. Returns false if they cannot be known yet:
/// an input has no type, or a shape depends on elements that are not constant. The numbers of
/// inputs and outputs are checked in either case. Errors name the layer.
bool infer_types(Graph& graph, const Layer& layer);

/// The same for one node, whose name the caller must add to errors.
bool infer_node_types(Graph& graph, const Node& node);

/// `op.infer`, with the number of inputs checked before it and the size of each output after.
std::optional<std::vector<TensorType>> infer_checked(const Operator& op, Operands inputs);

/// Throws unless a node that uses `used` outputs can do with `available`.
void check_output_count(std::size_t used, std::size_t available);

}  // namespace tachy
