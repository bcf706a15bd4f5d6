#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Where(IsNaN(p), 0, p) joins the Softmax that gives p. PyTorch's attention guards against rows
/// that are wholly masked in this way, which would otherwise keep the attention from being fused.
void recognize_guarded_softmax(Graph& graph);

}  // namespace tachy::passes
