#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Makes an Attention without a cache or a window a MatMul, a Softmax and a MatMul, between views.
/// Returns whether the graph changed.
bool lower_attention(Graph& graph);

}  // namespace tachy::passes
