#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Reshape to [batch, groups, rest], InstanceNormalization and Reshape back, which is how PyTorch
/// spells it, become one GroupNormalization. The reshapes would force the channels-first layout.
void recognize_group_norm(Graph& graph);

}  // namespace tachy::passes
