#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Removes the layers that only hand their input on: Identity, Dropout, a Reshape to the same
/// shape, a Mul by one, and the like.
void remove_identities(Graph& graph);

}  // namespace tachy::passes
