#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Makes an Einsum of two operands a MatMul between views, unless it takes a diagonal or sums an
/// axis that only one operand has. Returns whether the graph changed.
bool lower_einsum(Graph& graph);

}  // namespace tachy::passes
