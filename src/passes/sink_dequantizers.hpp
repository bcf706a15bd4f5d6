#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// The DequantizeLinear of a constant moves past a Transpose or a Gather, so that weights reach
/// their product as codes, and a table stays small.
void sink_dequantizers(Graph& graph);

}  // namespace tachy::passes
