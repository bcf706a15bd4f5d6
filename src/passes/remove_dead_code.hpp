#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Removes the layers, optional outputs and constants that no output of the graph depends on.
void remove_dead_code(Graph& graph);

}  // namespace tachy::passes
