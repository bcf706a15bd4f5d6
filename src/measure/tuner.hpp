// Tuning in three stages. In the heats, every layer tries another candidate at the same time. The
// winners must then win again, layer by layer, and those that do must win as a whole plan. Whatever
// fails falls back to the cost formula's choice, so that noise cannot make an engine slower.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "engine/compiled_model.hpp"
#include "runtime/backend.hpp"

namespace tachy {

struct Tuning {
  Pins pins;  ///< The model's own too, but for those that fail to apply here.
  std::size_t changed_layers = 0;
  double time_ratio = 1;  ///< Of the tuned plan to the one before.
};

/// Pins every layer that has a tactic and no pin that applies. `progress` gets the share of the
/// work that is done, 1 at the end, and may throw to give up.
Tuning tune_tactics(const CompiledModel& model, const std::shared_ptr<const Backend>& backend,
                    int threads, std::span<const Shape> input_shapes,
                    const std::function<void(double)>& progress);

}  // namespace tachy
