#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Spells each BatchNormalization with stored statistics as a Mul and an Add, which can join an
/// epilogue.
void lower_batch_norm(Graph& graph);

}  // namespace tachy::passes
