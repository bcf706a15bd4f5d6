#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// A Conv, Gemm or MatMul whose weights are dequantized from constant codes, with one scale for all
/// or for each output channel, takes the codes themselves. A ConvInteger or MatMulInteger loses the
/// zero point of its constant weights.
void narrow_weights(Graph& graph);

}  // namespace tachy::passes
