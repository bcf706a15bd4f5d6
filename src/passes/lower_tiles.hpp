#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Tile becomes an Expand between Reshapes, which is one copy. Returns whether any did.
bool lower_tiles(Graph& graph);

}  // namespace tachy::passes
