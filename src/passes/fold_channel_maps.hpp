#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Folds the batch normalisations and per-channel Mul, Div, Add and Sub that follow a Conv, Gemm or
/// MatMul into its weights and bias. Weights that anything else reads are never scaled, and nothing
/// is folded into a later product, whose padding would be scaled and shifted too.
void fold_channel_maps(Graph& graph);

}  // namespace tachy::passes
