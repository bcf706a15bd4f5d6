#include "quantize/widening.hpp"

#include <algorithm>
#include <functional>

#include "evaluate/blame.hpp"
#include "passes/pipeline.hpp"
#include "quantize/assignment.hpp"
#include "quantize/layer_cost.hpp"

namespace tachy::quantize {
namespace {

/// What the cheap steps may add to the time of the products, and the share of all MACs that may
/// then be wider than asked.
constexpr double cheap_time = 0.13;
constexpr double cheap_macs = 0.195;

/// Of the aim. A layer with less error is not worth even a cheap step.
constexpr double least_worthwhile_error = 0.15;

struct Candidate {
  Widening step;
  double error = 0;
  double time = 0;  ///< That it adds, as a share of all.
  double macs = 0;  ///< Likewise.

  /// No estimate is so good that a layer should count as free.
  [[nodiscard]] double merit() const { return error * error / std::max(time, 0.001); }
};

/// An INT8 layer becomes INT16, or FP32 if that is faster or INT16 is not enough.
Precision wider_precision(Draft& draft, const LayerErrors& errors, std::size_t product,
                          const LayerCost& cost) {
  if (draft.precisions()[product] != Precision::int8 ||
      cost.time(Precision::int16) >= cost.time(Precision::fp32)) {
    return Precision::fp32;
  }
  if (errors.all()[product] <= 1) return Precision::int16;
  draft.set_precision(product, Precision::int16);
  const bool is_enough = errors.measure({&product, 1}).front() <= 0.25;
  draft.set_precision(product, Precision::int8);
  return is_enough ? Precision::int16 : Precision::fp32;
}

std::vector<Candidate> find_candidates(Draft& draft, const LayerErrors& errors,
                                       std::span<const Shape> input_shapes) {
  const Graph& graph = draft.narrower().graph();
  const std::span<const Product> products = draft.narrower().products();
  const Graph bound = passes::specialize(graph, input_shapes);
  std::vector<LayerCost> costs;
  double time = 1;
  double macs = 1;
  for (std::size_t index = 0; index < products.size(); ++index) {
    time += costs.emplace_back(bound, products[index]).time(draft.precisions()[index]);
    macs += costs.back().macs();
  }
  macs = std::max(macs, model_macs(bound));
  std::vector<Candidate> candidates;
  for (std::size_t index = 0; index < products.size(); ++index) {
    const Precision now = draft.precisions()[index];
    const Layer& layer = graph.layers[products[index].layer];
    if (now == Precision::fp32 || precision_by_name(graph, layer, draft.narrower().scheme())) {
      continue;
    }
    const LayerCost& cost = costs[index];
    const Precision wider = wider_precision(draft, errors, index, cost);
    candidates.push_back({{index, wider},
                          errors.all()[index],
                          (cost.time(wider) - cost.time(now)) / time,
                          cost.macs() / macs});
  }
  return candidates;
}

}  // namespace

WideningOrder order_widenings(Draft& draft, const LayerErrors& errors,
                              std::span<const Shape> input_shapes) {
  std::vector<Candidate> candidates = find_candidates(draft, errors, input_shapes);
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::merit);

  // Those that are no candidates are wide already.
  double macs = 1;
  for (const Candidate& each : candidates) macs -= each.macs;
  double time = 0;
  WideningOrder order;
  for (const Candidate& each : candidates) {
    if (each.error < least_worthwhile_error || time + each.time > cheap_time ||
        macs + each.macs > cheap_macs) {
      continue;
    }
    time += each.time;
    macs += each.macs;
    order.cheap.push_back(each.step);
  }
  for (const Candidate& each : candidates) order.all.push_back(each.step);
  for (const Candidate& each : candidates) {
    if (each.step.precision != Precision::fp32) order.all.push_back({each.step.product});
  }
  return order;
}

}  // namespace tachy::quantize
