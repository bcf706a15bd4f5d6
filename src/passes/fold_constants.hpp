#pragma once

#include <cstdint>
#include <string_view>

#include "graph/graph.hpp"

namespace tachy::passes {

/// What folding may still make and do. Every weight can be transposed, cast and scaled a few
/// times over, but many modest results cannot add up to an immodest engine. One allowance serves
/// all the rounds and subgraphs of a pipeline.
struct FoldingAllowance {
  explicit FoldingAllowance(const Graph& graph, std::int64_t rewrites_per_weight = 8);

  std::int64_t elements;  ///< One of 64 bits counts twice.
  std::int64_t operations;
};

/// Infers the types that are missing, and replaces by constants the layers whose results follow
/// from constants and shapes. The two go together because each feeds the other. A layer that would
/// give far more than it is given, or take long, is left to run. An If whose condition has become
/// constant gives way to its branch.
/// Layers of the operator `kept` stay.
void fold_constants(Graph& graph, FoldingAllowance& allowance, std::string_view kept = {});

/// For a graph that is folded only once.
void fold_constants(Graph& graph);

}  // namespace tachy::passes
