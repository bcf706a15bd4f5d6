// Which tensor of one side of a comparison stands for which of the other.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "tachy/engine.hpp"

namespace tachy {

/// Null if there is none.
const Tensor* tensor_named(const NamedTensors& tensors, const std::string& name);

/// The outputs of `other` under the names and in the order of `leader`'s; empty where it has none.
/// Names decide, or, if none is shared, positions.
NamedTensors aligned_to(const NamedTensors& leader, const NamedTensors& other);

/// Those of `names` that `others` has too, in their order.
std::vector<std::string> common_names(std::vector<std::string> names,
                                      const std::vector<std::string>& others);

/// The saved arrays that stand for outputs. A dump of inner tensors also holds some that were fused
/// away, so there only the model's own outputs count.
NamedTensors outputs_among(NamedTensors arrays, const Graph& graph);

}  // namespace tachy
