#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Repeats a Narrow before the layers that only pass its input through. There it joins an epilogue,
/// and a Concat of codes stays a view.
void hoist_narrows(Graph& graph);

}  // namespace tachy::passes
