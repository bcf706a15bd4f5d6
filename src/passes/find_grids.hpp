#pragma once

#include <span>

#include "graph/graph.hpp"

namespace tachy::passes {

/// The inputs whose elements, and nothing else, make up the node's results; none for most nodes.
std::span<const ValueId> passed_through(const Node& node);

/// Sets the grid of every value: that of a Narrow, as far as its elements are passed through.
void find_grids(Graph& graph);

}  // namespace tachy::passes
