#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Replaces a spelled-out normalisation of the last axes, with any scale and bias after it, by one
/// LayerNormalization.
void recognize_layer_norm(Graph& graph);

}  // namespace tachy::passes
