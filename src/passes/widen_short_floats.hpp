#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Makes a graph of float16 or bfloat16 compute in float32, which has kernels and loses less
/// between nodes. Its ports keep their types, and a Cast to a short float still rounds. It needs no
/// shapes.
void widen_short_floats(Graph& graph);

}  // namespace tachy::passes
