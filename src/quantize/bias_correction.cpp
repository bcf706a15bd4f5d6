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
    const std::int64_t first = product.first_channel(filter);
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
  const std::vector<float> factors = narrower.factors(index, precision);
  for (std::size_t channel = 0; channel < factors.size(); ++channel) {
    narrow_inputs[channel] *= factors[channel];
  }
  const auto& [codes, scales] = narrower.codes(index, precision, factors);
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
  std::vector<ChannelStatistics> channels;
  for (const Product& reader : readers) channels.emplace_back(reader.is_convolution);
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

bool is_correctable(const Narrower& narrower, std::size_t index, Precision precision,
                    const Observation& observation) {
  return narrower.scheme().bias_rounds > 0 && has_byte_weights(precision, narrower.scheme()) &&
         narrower.has_bias(index) && observation.input_of(narrower.products()[index]).size() != 0;
}

const std::string& name_of_product(const Narrower& narrower, std::size_t index) {
  return narrower.graph().values[narrower.products()[index].result].name;
}

/// Moves the correction by `step` of the way to `target`.
void approach(BiasCorrection& correction, const Means& target, double step) {
  correction.amounts.resize(target.size());
  std::ranges::transform(
      correction.amounts, target, correction.amounts.begin(),
      [&](double now, double aim) { return to_digits(now + step * (aim - now), 3); });
}

}  // namespace

void correct_bias(Narrower& narrower, std::size_t product, Precision precision,
                  const Observation& observation, Calibration& calibration) {
  const std::string& name = name_of_product(narrower, product);
  calibration.bias_corrections.erase(name);
  if (!is_correctable(narrower, product, precision, observation)) return;
  const Means means = observation.input_of(narrower.products()[product]).means();
  approach(calibration.bias_corrections[name] = {precision},
           shortfall(narrower, product, precision, means, means), 1);
}

void refine_biases(Narrower& narrower, std::span<const Precision> precisions,
                   const Observation& observation, const Workbench& bench,
                   Calibration& calibration) {
  const auto rounds = static_cast<std::size_t>(narrower.scheme().bias_rounds);
  std::vector<std::size_t> chosen;
  std::vector<Product> products;
  for (std::size_t index = 0; index < precisions.size(); ++index) {
    if (!is_correctable(narrower, index, precisions[index], observation)) continue;
    chosen.push_back(index);
    products.push_back(narrower.products()[index]);
  }
  if (rounds < 2 || chosen.empty()) return;

  std::vector<ValueId> inputs(products.size());
  std::ranges::transform(products, inputs.begin(), &Product::input);
  const auto float_means =
      measure_means(narrower.graph(), products, inputs, observation.kept, bench);
  for (std::size_t round = 1; round < rounds; ++round) {
    bench.report("correcting biases", round, rounds);
    const NarrowGraph narrow = narrower.narrow(precisions);
    std::ranges::transform(chosen, inputs.begin(), [&](auto at) { return narrow.inputs[at]; });
    const auto means = measure_means(narrow.graph, products, inputs, observation.kept, bench);
    for (std::size_t place = 0; place < chosen.size(); ++place) {
      if (means[place].empty() || float_means[place].empty()) continue;
      const std::size_t index = chosen[place];
      approach(calibration.bias_corrections.at(name_of_product(narrower, index)),
               shortfall(narrower, index, precisions[index], float_means[place], means[place]),
               damping);
    }
  }
  bench.report("correcting biases", 1);
}

}  // namespace tachy::quantize
