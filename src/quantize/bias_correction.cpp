#include "quantize/bias_correction.hpp"

#include <algorithm>
#include <cstdint>
#include <set>

#include "runtime/probe.hpp"

namespace tachy::quantize {
namespace {

constexpr double damping = 0.1;

using Means = std::vector<double>;

/// Each filter's sum over an input whose channels are at their means. Padding is left aside.
template <class Weight>
Means respond(const Product& product, std::span<const Weight> weights, const Means& inputs) {
  Means sums(static_cast<std::size_t>(product.filters));
  auto weight = weights.begin();
  if (product.filters_last) {
    for (const double input : inputs) {
      for (double& sum : sums) sum += input * *weight++;
    }
    return sums;
  }
  for (std::int64_t filter = 0; filter < product.filters; ++filter) {
    const std::int64_t first = filter / (product.filters / product.groups) * product.channels;
    for (const double input : std::span(inputs).subspan(first, product.channels)) {
      for (std::int64_t tap = 0; tap < product.taps; ++tap) sums[filter] += input * *weight++;
    }
  }
  return sums;
}

/// What each filter's narrow sum lacks of its float sum.
Means shortfall(Narrower& narrower, std::size_t index, Precision precision,
                const Means& float_inputs, Means narrow_inputs) {
  const Product& product = narrower.products()[index];
  const std::span<const float> factors = narrower.factors(index, precision);
  for (std::size_t channel = 0; channel < factors.size(); ++channel) {
    narrow_inputs[channel] *= factors[channel];
  }
  const auto& [codes, scales] = narrower.codes(index, precision);
  const Means narrow = respond(product, codes.values<std::int8_t>(), narrow_inputs);
  const Tensor& weights = narrower.graph().values[product.weights].constant;
  Means lacking = respond(product, weights.values<float>(), float_inputs);
  for (std::size_t filter = 0; filter < lacking.size(); ++filter) {
    lacking[filter] -= narrow[filter] * scales[filter];
  }
  return lacking;
}

/// The channel means of `inputs`, which `readers` read.
std::vector<Means> measure_means(const Graph& graph, std::span<const Product> readers,
                                 std::span<const ValueId> inputs, std::span<const Feed> feeds,
                                 const Workbench& bench) {
  const std::set<ValueId> sorted(inputs.begin(), inputs.end());
  const std::vector<ValueId> distinct(sorted.begin(), sorted.end());
  std::vector<ChannelStatistics> channels(readers.begin(), readers.end());
  Probe probe(graph, distinct, bench.backend, bench.threads);
  for (const Feed& feed : feeds) {
    const std::span<const Tensor> values = probe.run(feed).values;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const auto place = std::ranges::lower_bound(distinct, inputs[index]) - distinct.begin();
      channels[index].add(values[static_cast<std::size_t>(place)]);
    }
  }
  std::vector<Means> means(channels.size());
  std::ranges::transform(channels, means.begin(), &ChannelStatistics::means);
  return means;
}

}  // namespace

void correct_biases(Narrower& narrower, std::span<const Precision> precisions, std::size_t rounds,
                    const Observation& observation, const Workbench& bench,
                    Calibration& calibration) {
  calibration.bias_corrections.clear();
  const Graph& graph = narrower.graph();
  std::vector<std::size_t> chosen;
  std::vector<Product> products;
  for (std::size_t index = 0; index < precisions.size(); ++index) {
    if (rounds == 0 || !has_byte_weights(precisions[index], narrower.scheme()) ||
        !narrower.has_bias(index))
      continue;
    chosen.push_back(index);
    products.push_back(narrower.products()[index]);
  }

  const auto update = [&](std::size_t place, const Means& float_inputs, const Means& narrow_inputs,
                          double step) {
    const std::size_t index = chosen[place];
    const Means target = shortfall(narrower, index, precisions[index], float_inputs, narrow_inputs);
    auto& [precision, amounts] =
        calibration.bias_corrections[graph.values[products[place].result].name];
    precision = precisions[index];
    amounts.resize(target.size());
    std::ranges::transform(amounts, target, amounts.begin(), [&](double now, double aim) {
      return to_digits(now + step * (aim - now), 3);
    });
  };
  for (std::size_t place = 0; place < chosen.size(); ++place) {
    const Means means = observation.channels[chosen[place]].means();
    update(place, means, means, 1);
  }
  if (rounds < 2 || chosen.empty()) return;

  std::vector<ValueId> inputs(products.size());
  std::ranges::transform(products, inputs.begin(), &Product::input);
  const auto float_means = measure_means(graph, products, inputs, observation.kept, bench);
  for (std::size_t round = 1; round < rounds; ++round) {
    bench.report("correcting biases", round, rounds);
    const NarrowGraph narrow = narrower.narrow(precisions);
    std::ranges::transform(chosen, inputs.begin(), [&](auto at) { return narrow.inputs[at]; });
    const auto means = measure_means(narrow.graph, products, inputs, observation.kept, bench);
    for (std::size_t place = 0; place < chosen.size(); ++place) {
      update(place, float_means[place], means[place], damping);
    }
  }
  bench.report("correcting biases", 1);
}

}  // namespace tachy::quantize
