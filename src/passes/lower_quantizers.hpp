#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// A QuantizeLinear, DequantizeLinear or DynamicQuantizeLinear that is left, as at a port of bytes,
/// becomes arithmetic and a Cast, which have kernels.
void lower_quantizers(Graph& graph);

}  // namespace tachy::passes
