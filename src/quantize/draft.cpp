#include "quantize/draft.hpp"

#include <algorithm>

#include "base/interruption.hpp"
#include "quantize/assignment.hpp"
#include "quantize/bias_correction.hpp"
#include "quantize/smoothing.hpp"

namespace tachy::quantize {

Draft::Draft(const Graph& graph, std::span<const Product> products,
             std::span<const ChannelGroup> groups, const Scheme& scheme,
             const Observation& observation)
    : observation_(observation),
      calibration_{.ranges = observation.ranges, .constant_inputs = observation.constant_inputs},
      narrower_(graph, products, groups, scheme, calibration_),
      equalizer_(graph, products, scheme, observation),
      precisions_(assign_precisions(graph, products, scheme, calibration_).precisions),
      deviations_(groups.size(), Equalizer::unclipped) {
  if (std::ranges::any_of(precisions_, is_integer) && !scheme.mirrors_hardware()) {
    calibration_.smoothing = smoothing_factors(graph, products, observation);
    precisions_ = assign_precisions(graph, products, scheme, calibration_).precisions;
  }
  for (const ChannelGroup& group : groups) refit(group);
  for (std::size_t index = 0; index < products.size(); ++index) {
    if (products[index].is_convolution) continue;
    allow_interruption();
    correct_bias(narrower_, index, precisions_[index], observation, calibration_);
  }
}

void Draft::clip(const ChannelGroup& group, double deviations) {
  deviations_[static_cast<std::size_t>(&group - narrower_.groups().data())] = deviations;
  refit(group);
}

void Draft::set_precision(std::size_t product, Precision precision) {
  const std::span<const Product> one = narrower_.products().subspan(product, 1);
  const std::string& name = narrower_.graph().values[one.front().result].name;
  calibration_.widened[name] = precision;
  const Precision granted =
      assign_precisions(narrower_.graph(), one, narrower_.scheme(), calibration_).precisions[0];
  calibration_.widened[name] = granted;
  if (precision == narrower_.scheme().precision) calibration_.widened.erase(name);
  if (granted == precisions_[product]) return;

  const ChannelGroup* group = narrower_.group_of(product);
  const Precision before = group != nullptr ? narrowest_reader(*group) : granted;
  precisions_[product] = granted;
  if (group != nullptr && narrowest_reader(*group) != before) {
    refit(*group);
  } else {
    correct_bias(narrower_, product, granted, observation_, calibration_);
  }
}

void Draft::refine_biases(const Workbench& bench) {
  quantize::refine_biases(narrower_, precisions_, observation_, bench, calibration_);
}

Precision Draft::narrowest_reader(const ChannelGroup& group) const {
  // Precision lists them from the widest on.
  Precision narrowest = Precision::fp32;
  for (const std::size_t reader : group.readers) {
    narrowest = std::max(narrowest, precisions_[reader]);
  }
  return narrowest;
}

void Draft::refit(const ChannelGroup& group) {
  allow_interruption();
  const Precision narrowest = narrowest_reader(group);
  const double deviations =
      narrowest == Precision::int8
          ? deviations_[static_cast<std::size_t>(&group - narrower_.groups().data())]
          : Equalizer::unclipped;
  equalizer_.choose(group, narrowest, deviations, calibration_);
  for (const std::size_t reader : group.readers) {
    correct_bias(narrower_, reader, precisions_[reader], observation_, calibration_);
  }
}

}  // namespace tachy::quantize
