#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Replaces Silu, Gelu and HardSwish, however they are spelled out, by one node each.
void recognize_activations(Graph& graph);

}  // namespace tachy::passes
