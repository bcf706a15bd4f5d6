#pragma once

#include "graph/graph.hpp"

namespace tachy {

/// Throws unless `graph` keeps every rule of graph.hpp, and infers the types that its input ports
/// allow. Every id in it must be `no_value` or in range already.
void validate_and_infer(Graph& graph);

}  // namespace tachy
