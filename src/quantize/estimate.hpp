#pragma once

#include <span>

#include "runtime/backend.hpp"
#include "runtime/plan.hpp"

namespace tachy::quantize {

/// The plan for one thread, as far as these input shapes decide it.
Plan trial_plan(const Graph& graph, std::span<const Shape> input_shapes, const Backend& backend);

/// What the planner expects one core to take.
double estimated_cycles(const Step& step);

/// The same for all of the trial plan.
double estimated_cycles(const Graph& graph, std::span<const Shape> input_shapes,
                        const Backend& backend);

}  // namespace tachy::quantize
