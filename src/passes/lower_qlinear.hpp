#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// QLinearConv and QLinearMatMul with constant parameters become a Conv or MatMul between
/// DequantizeLinear and QuantizeLinear.
void lower_qlinear(Graph& graph);

}  // namespace tachy::passes
