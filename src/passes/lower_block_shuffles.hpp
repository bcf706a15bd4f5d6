#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Makes DepthToSpace and SpaceToDepth a Transpose between two Reshapes. Returns whether the graph
/// changed.
bool lower_block_shuffles(Graph& graph);

}  // namespace tachy::passes
