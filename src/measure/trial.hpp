// Two plans of one graph, timed side by side. A machine's speed drifts by more than tactics differ,
// so the plans take turns and only the ratios within a turn count. Whole plans run, so that each
// layer finds its weights as cold and its input as warm as it will in use.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/executor.hpp"

namespace tachy {

/// Milliseconds by index in the plan's graph. The layers of one step share its time equally, and a
/// conversion counts for the layer that makes it necessary.
using LayerTimes = std::vector<double>;

LayerTimes times_by_layer(const Plan& plan, std::span<const double> step_times);

double time_of(std::span<const std::size_t> layers, const LayerTimes& times);

/// A plan, with packed weights that go when it does.
class Contestant {
 public:
  Contestant(const CompiledModel& model, TacticRules rules, std::shared_ptr<const Backend> backend,
             int threads, std::vector<Tensor> inputs);

  /// The least times of a burst of runs.
  LayerTimes take_turn();

 private:
  Executor executor_;
  std::vector<Tensor> inputs_;
  std::vector<Shape> shapes_;
  std::vector<Tensor> outputs_;
};

class Trial {
 public:
  Trial(Contestant& incumbent, Contestant& challenger, int turns,
        const std::function<void()>& after_turn);

  /// The challenger's time for these layers over the incumbent's: the `quantile` of all turns.
  [[nodiscard]] double ratio(std::span<const std::size_t> layers, double quantile = 0.5) const;

 private:
  std::vector<LayerTimes> incumbent_;
  std::vector<LayerTimes> challenger_;
};

}  // namespace tachy
