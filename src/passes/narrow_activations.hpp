#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// QuantizeLinear and then DequantizeLinear become Narrow. Layers between them that only pass codes
/// through are given the real numbers instead.
void narrow_activations(Graph& graph);

}  // namespace tachy::passes
