#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace tachy::passes {

/// Moves the constants that If, Loop and Scan capture into their graphs. There they fold and are
/// packed like any weight, and still share their memory with the original.
void move_captured_constants(Graph& graph);

/// Replaces the graph of each If, Loop and Scan by what `rewrite` makes of it.
void rewrite_subgraphs(Graph& graph, const std::function<void(Graph&)>& rewrite);

}  // namespace tachy::passes
