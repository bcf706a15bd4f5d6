#include "measure/trial.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "measure/latency.hpp"

namespace tachy {
namespace {

// A short run is repeated until the other plan's weights have left the caches and its threads have
// stopped spinning.
constexpr double burst_ms = 15;
constexpr int most_runs_in_burst = 20;

/// Keeps the ratio of two times defined under a coarse clock.
constexpr double least_time_ms = 1e-6;

std::shared_ptr<const CompiledModel> with_rules(CompiledModel model, TacticRules rules) {
  model.tactics = std::move(rules);
  return std::make_shared<const CompiledModel>(std::move(model));
}

}  // namespace

LayerTimes times_by_layer(const Plan& plan, std::span<const double> step_times) {
  LayerTimes times(plan.graph.layers.size());
  const Connections connections(plan.graph);
  std::vector<bool> is_view(times.size());
  for (const Step& step : plan.steps) {
    if (step.tactic == view_tactic) is_view[step.layers.front()] = true;
  }

  // Backwards, since a conversion comes before the step that asked for it.
  std::optional<std::size_t> reader;
  for (std::size_t index = plan.steps.size(); index-- > 0;) {
    const Step& step = plan.steps[index];
    for (const std::size_t layer : step.layers) {
      times[layer] += step_times[index] / static_cast<double>(step.layers.size());
    }
    if (!step.layers.empty()) {
      reader = step.layers.front();
      continue;
    }
    // A view has no tactic to answer for its copies; the one that laid its input out does.
    auto payer = reader && !is_view[*reader] ? reader : connections.producer(step.converted);
    while (payer && is_view[*payer]) {
      payer = connections.producer(plan.graph.layers[*payer].main().inputs.front());
    }
    if (payer) times[*payer] += step_times[index];
  }
  return times;
}

double time_of(std::span<const std::size_t> layers, const LayerTimes& times) {
  double sum = 0;
  for (const std::size_t layer : layers) sum += times[layer];
  return std::max(sum, least_time_ms);
}

Contestant::Contestant(const CompiledModel& model, TacticRules rules,
                       std::shared_ptr<const Backend> backend, int threads,
                       std::vector<Tensor> inputs)
    : executor_(with_rules(model, std::move(rules)), std::make_shared<WeightStore>(),
                std::move(backend), threads),
      inputs_(std::move(inputs)) {
  for (const Tensor& input : inputs_) shapes_.push_back(input.shape());
  const Graph& graph = executor_.plan(shapes_).graph;
  for (const GraphPort& port : graph.outputs) {
    outputs_.emplace_back(port.type, graph.shape(port.value));
  }
  executor_.run_timed(inputs_, outputs_);  // The first run pays for page faults.
}

LayerTimes Contestant::take_turn() {
  const Stopwatch burst;
  std::vector<double> least = executor_.run_timed(inputs_, outputs_);
  for (int runs = 1; runs < most_runs_in_burst && burst.elapsed_ms() < burst_ms; ++runs) {
    std::ranges::transform(least, executor_.run_timed(inputs_, outputs_), least.begin(),
                           [](double a, double b) { return std::min(a, b); });
  }
  return times_by_layer(executor_.plan(shapes_), least);
}

Trial::Trial(Contestant& incumbent, Contestant& challenger, int turns,
             const std::function<void()>& after_turn) {
  for (int turn = 0; turn < turns; ++turn) {
    // They alternate in going first, so that a steady drift favours neither.
    if (turn % 2 == 0) challenger_.push_back(challenger.take_turn());
    incumbent_.push_back(incumbent.take_turn());
    if (turn % 2 != 0) challenger_.push_back(challenger.take_turn());
    after_turn();
  }
}

double Trial::ratio(std::span<const std::size_t> layers, double quantile) const {
  std::vector<double> ratios(incumbent_.size());
  for (std::size_t turn = 0; turn < ratios.size(); ++turn) {
    ratios[turn] = time_of(layers, challenger_[turn]) / time_of(layers, incumbent_[turn]);
  }
  std::ranges::sort(ratios);
  const auto last = static_cast<double>(ratios.size() - 1);
  return ratios[static_cast<std::size_t>(std::lround(quantile * last))];
}

}  // namespace tachy
