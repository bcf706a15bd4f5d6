#pragma once

#include "runtime/tactic.hpp"

namespace tachy {

/// Runs a layer, epilogue included, on its operators' reference implementations.
Kernel lower_reference(const Graph& graph, const Layer& layer, StepBuilder& step);

}  // namespace tachy
