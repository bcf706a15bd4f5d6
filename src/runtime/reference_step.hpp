#pragma once

#include "runtime/tactic.hpp"

namespace tachy {

/// Runs a layer without an epilogue on its operator's reference implementation.
Kernel lower_reference(const Graph& graph, const Layer& layer, StepBuilder& step);

}  // namespace tachy
