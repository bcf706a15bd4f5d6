#include "quantize/mixed_precision.hpp"

#include <algorithm>
#include <functional>

#include "quantize/assignment.hpp"
#include "quantize/estimate.hpp"

namespace tachy::quantize {
namespace {

using Precisions = std::vector<Precision>;

constexpr std::string_view choosing = "choosing precisions";

struct Widening {
  std::size_t product = 0;
  Precision precision = Precision::fp32;
  double merit = 0;  ///< Squared error removed for each cycle added.
};

/// Rounding errors are nearly independent, so their squares add. Each product's is measured with
/// all others in FP32: among narrow neighbours it would be lost in the changes to their rounding.
std::vector<Widening> rank_widenings(Narrower& narrower, const Precisions& narrow, double budget,
                                     const ErrorMeter& meter, const Workbench& bench) {
  const std::vector<Shape> shapes = meter.input_shapes();
  const auto cycles_of = [&](const Precisions& precisions) {
    return estimated_cycles(narrower.narrow(precisions).graph, shapes, *bench.backend);
  };
  const auto changed = [](Precisions precisions, std::size_t index, Precision precision) {
    precisions[index] = precision;
    return precisions;
  };
  const double narrow_cycles = cycles_of(narrow);

  const Graph& graph = narrower.graph();
  const Precisions floats(narrow.size(), Precision::fp32);
  std::vector<Widening> widenings;
  for (std::size_t index = 0; index < narrow.size(); ++index) {
    bench.report(choosing, index, narrow.size());
    const Layer& layer = graph.layers[narrower.products()[index].layer];
    if (narrow[index] == Precision::fp32 || precision_by_name(graph, layer, narrower.scheme())) {
      continue;
    }
    const auto error_alone = [&](Precision precision) {
      return meter.error_of(narrower.narrow(changed(floats, index, precision)).graph);
    };
    const double error = error_alone(narrow[index]);
    Widening widening{index};
    double cycles = cycles_of(changed(narrow, index, Precision::fp32));
    if (narrow[index] == Precision::int8) {
      const double with_int16 = cycles_of(changed(narrow, index, Precision::int16));
      const bool is_enough = error < budget || error_alone(Precision::int16) < budget / 4;
      if (with_int16 < cycles && is_enough) {
        widening.precision = Precision::int16;
        cycles = with_int16;
      }
    }
    // No estimate is so good that a layer should count as free.
    widening.merit = error * error / std::max(cycles - narrow_cycles, narrow_cycles / 1000);
    widenings.push_back(widening);
  }
  std::ranges::stable_sort(widenings, std::greater{}, &Widening::merit);

  // If INT16 is not enough either, those go on to FP32, in the same order.
  for (std::size_t index = 0, count = widenings.size(); index < count; ++index) {
    if (widenings[index].precision != Precision::fp32)
      widenings.push_back({widenings[index].product});
  }
  return widenings;
}

}  // namespace

std::vector<Precision> widen_to_budget(Narrower& narrower, std::span<const Precision> precisions,
                                       double budget, const ErrorMeter& meter,
                                       const Workbench& bench) {
  const auto suffices = [&](const Precisions& trial) {
    return meter.error_of(narrower.narrow(trial).graph) <= budget;
  };
  Precisions narrow(precisions.begin(), precisions.end());
  if (suffices(narrow)) return narrow;

  const std::vector<Widening> widenings = rank_widenings(narrower, narrow, budget, meter, bench);
  const auto with_first = [&](std::size_t count) {
    Precisions trial = narrow;
    for (const Widening& widening : std::span(widenings).first(count)) {
      trial[widening.product] = widening.precision;
    }
    return trial;
  };
  std::size_t too_few = 0;
  std::size_t enough = widenings.size();
  while (enough - too_few > 1) {
    const std::size_t middle = (too_few + enough) / 2;
    (suffices(with_first(middle)) ? enough : too_few) = middle;
  }
  bench.report(choosing, 1);
  return with_first(enough);
}

}  // namespace tachy::quantize
