#pragma once

#include <optional>
#include <span>
#include <vector>

#include "evaluate/comparison.hpp"

namespace tachy {

/// Names each row, which has its `tensor` and `difference`, after its layer in `graph`, and finds
/// the error that it inherits.
void trace_errors(const Graph& graph, std::span<LayerDifference> rows);

/// The first row to have NaN or infinity, or else the one whose error is the largest multiple of
/// what it inherits; `nullopt` if all rows are exact.
std::optional<std::size_t> find_entry(std::span<const LayerDifference> rows);

}  // namespace tachy
