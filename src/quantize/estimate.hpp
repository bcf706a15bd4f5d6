#pragma once

#include <span>

#include "runtime/backend.hpp"

namespace tachy::quantize {

/// What the planner expects one core to take, as far as these input shapes decide the plan.
double estimated_cycles(const Graph& graph, std::span<const Shape> input_shapes,
                        const Backend& backend);

}  // namespace tachy::quantize
