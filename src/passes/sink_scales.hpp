#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Moves constant factors from the operands of a MatMul, also across a Transpose, into its
/// epilogue. Attention is often exported with both its queries and its keys scaled.
void sink_scales(Graph& graph);

}  // namespace tachy::passes
