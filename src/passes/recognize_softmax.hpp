#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Softmax and LogSoftmax over one axis, written out with the maximum taken off first.
void recognize_softmax(Graph& graph);

}  // namespace tachy::passes
