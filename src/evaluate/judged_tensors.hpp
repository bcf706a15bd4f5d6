// Where a model of unknown task shows its error. As a rule that is at its outputs. But after a
// decoding head, pixel coordinates would drown the scores beside them, and after an ArgMax or a
// TopK little is left to measure. There the results of the last products count too.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace tachy {

/// The results of the products that no other follows, and that a decoding head reads.
std::vector<ValueId> find_head_inputs(const Graph& graph);

/// Whether each value comes after a TopK, or after an operator that keeps as many rows as the data
/// decides.
std::vector<bool> find_selections(const Graph& graph);

}  // namespace tachy
