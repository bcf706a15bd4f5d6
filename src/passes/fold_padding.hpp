#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Makes a Pad with zeros part of the padding of the Conv that reads it.
void fold_padding(Graph& graph);

}  // namespace tachy::passes
