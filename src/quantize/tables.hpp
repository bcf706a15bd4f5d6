// Embedding tables, which can be half of a text encoder's file.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/graph.hpp"
#include "quantize/scheme.hpp"

namespace tachy::quantize {

/// The layers that alone read a large float32 table, a row at a time.
std::vector<std::size_t> find_look_ups(const Graph& graph);

/// The look-up in `layer` on a table of codes, followed by the layers that widen its rows again.
/// Empty if the table does not fit that precision.
std::vector<Layer> narrow_look_up(Graph& graph, const Layer& layer, Precision precision);

}  // namespace tachy::quantize
