#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Drops each Narrow whose input lies on its grid already.
void remove_idle_narrows(Graph& graph);

}  // namespace tachy::passes
