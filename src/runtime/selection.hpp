// Which tactic runs which layers.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/backend.hpp"

namespace tachy {

struct Choice {
  std::vector<std::size_t> layers;
  const Tactic* tactic = nullptr;  ///< Null for a view, a Concat or a reference.
  Proposal proposal;
  bool pinned = false;
};

/// For each layer, the choices that start with it.
using Candidates = std::vector<std::vector<Choice>>;

/// Cuts off the parts of epilogues that the back end cannot run with their main node.
void split_epilogues(Graph& graph, const Backend& backend);

/// What the back end's tactics propose. The proposals refer to `graph` and `connections`.
Candidates find_candidates(const Graph& graph, const Connections& connections,
                           const Backend& backend);

/// Covers every layer once, by the cheapest proposals, and returns the choices in running order.
std::vector<Choice> choose_tactics(Candidates candidates);

}  // namespace tachy
