#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// A MatMul's vectors become matrices, and a Gemm's `beta` a Mul of its addend, as the product
/// kernels need. Returns whether any did.
bool lower_products(Graph& graph);

}  // namespace tachy::passes
