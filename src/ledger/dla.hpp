// Which layers TensorRT would likely leave to the GPU, by the limits that NVIDIA documents for the
// DLA. They move between versions, so this is a forecast.
#pragma once

#include <optional>
#include <string_view>

#include "graph/graph.hpp"
#include "ledger/device.hpp"

namespace tachy {

/// The first rule that a node breaks. Its types are known. `precision` is its layer's.
std::optional<Fallback> dla_objection(const Graph& graph, const Node& node,
                                      DlaGeneration generation, std::string_view precision);

/// Gives each of the ledger's first rows the fallback of the graph's layer at the same index, and
/// counts the fewest hand-overs that any order of the layers needs.
void mark_fallbacks(Ledger& ledger, const Graph& graph, DlaGeneration generation);

}  // namespace tachy
