#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// DynamicQuantizeLinear, MatMulInteger, Cast and a Mul by both scales become a MatMul that rounds
/// its left operand. The weights must have lost their zero point.
void recognize_dynamic_products(Graph& graph);

}  // namespace tachy::passes
