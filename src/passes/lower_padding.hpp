#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Makes a Pad one Concat for each axis that grows, into which the layer before can
/// write directly. Returns whether the graph changed.
bool lower_padding(Graph& graph);

}  // namespace tachy::passes
