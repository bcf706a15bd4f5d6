#include "quantize/equalization.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "quantize/rounding_noise.hpp"

namespace tachy::quantize {
namespace {

/// Where zero may lie in the 8-bit range that the channels are fitted to.
constexpr std::array zero_places{1.0 / 64, 1.0 / 16, 1.0 / 8, 0.25, 0.5, 0.75};

/// The factors cost a multiplication and some risk, so they must leave no more of the noise.
constexpr double worthwhile_noise = 0.6;

/// Nor are they worth it for so little noise, as a share of the filters' signal: 45 dB below it.
constexpr double harmless_noise = 3e-5;

/// A channel whose noise is this share of the typical one's needs no more codes, and keeps the rest
/// of the range as headroom. The fewer numbers of it calibration saw, the more it keeps. Fitted to
/// the error of timm's MobileNetV3, EfficientNet and RegNet on pictures that it did not see.
double negligible_noise(double count) {
  return 0.5 * std::sqrt(std::sqrt(std::max(1e6 / count, 1.0)));
}

constexpr double largest_factor = 1e5;

double median_of_positive(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !(value > 0); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

Range scaled_range(std::span<const Range> limits, std::span<const float> factors) {
  Range range;
  for (std::size_t channel = 0; channel < limits.size(); ++channel) {
    range = range.joined(
        {limits[channel].low * factors[channel], limits[channel].high * factors[channel]});
  }
  return range;
}

class FactorSearch {
 public:
  FactorSearch(const ChannelGroup& group, const std::map<ValueId, std::vector<Range>>& limits,
               Precision precision, const Scheme& scheme)
      : group_(group),
        limits_(limits),
        is_int8_(precision == Precision::int8),
        // Pair-safe bytes and run-safe shorts leave about so many.
        weight_levels_(has_byte_weights(precision, scheme) ? 100 : 2000),
        joint_limits_(group.factor_count),
        gains_(group.factor_count) {
    for (const auto& [value, channels] : limits) {
      const std::vector<std::size_t>& factor_of = group.member(value).factor_of;
      for (std::size_t channel = 0; channel < channels.size(); ++channel) {
        Range& joint = joint_limits_[factor_of[channel]];
        joint = joint.joined(channels[channel]);
      }
    }
  }

  void add_reader(const Product& product, const Tensor& weights,
                  const ChannelStatistics& channels) {
    const ValueId input = product.input;
    filters_ += product.filters;
    RoundingNoise noise(product, weights, channels.variances());
    least_count_ = std::min(least_count_, static_cast<double>(channels.count()));
    const std::vector<std::size_t>& factor_of = group_.member(input).factor_of;
    for (std::size_t channel = 0; channel < factor_of.size(); ++channel) {
      gains_[factor_of[channel]] += noise.gains()[channel];
    }
    readers_.emplace_back(input, std::move(noise));
  }

  /// Empty if none are worthwhile.
  [[nodiscard]] std::vector<float> best_factors() const {
    std::vector<float> best;
    const double without = noise_of(std::vector<float>(group_.factor_count, 1));
    if (without < harmless_noise * static_cast<double>(filters_)) return best;
    double least = worthwhile_noise * without;
    for (const double zero : zero_places) {
      if (!is_int8_ && zero != 0.5) continue;
      std::vector<float> factors = factors_for(zero);
      // The whole way, or half of it, which shares the unevenness with the weights.
      for (int trial = 0; trial < 2; ++trial) {
        if (const double noise = noise_of(factors); noise < least) {
          least = noise;
          best = factors;
        }
        for (float& factor : factors) factor = std::sqrt(factor);
      }
    }
    // Down, so that no channel outgrows the range.
    for (float& factor : best) factor = std::max(to_digits(0.995 * factor, 3), 1.0F);
    return best;
  }

 private:
  /// They make each channel fill the range, and are at least 1.
  [[nodiscard]] std::vector<float> factors_for(double zero) const {
    std::vector<double> spans;
    std::vector<double> noises;
    for (std::size_t index = 0; index < joint_limits_.size(); ++index) {
      const auto [low, high] = joint_limits_[index];
      spans.push_back(std::max(high / (1 - zero), -low / zero));
      noises.push_back(spans.back() * std::sqrt(gains_[index]));
    }
    const double widest = std::ranges::max(spans);
    const double enough = negligible_noise(least_count_) * median_of_positive(noises);
    std::vector<float> factors;
    for (std::size_t index = 0; index < spans.size(); ++index) {
      float& factor = factors.emplace_back(1);
      if (noises[index] == 0) continue;  // It may not stay silent.
      const double span = std::max(spans[index], enough / std::sqrt(gains_[index]));
      factor = static_cast<float>(std::clamp(widest / span, 1.0, largest_factor));
    }
    return factors;
  }

  [[nodiscard]] double noise_of(std::span<const float> factors) const {
    double noise = 0;
    for (const auto& [input, reader] : readers_) {
      const std::vector<float> own = group_.factors_of(input, factors);
      const Range range = scaled_range(limits_.at(input), own);
      const double step =
          is_int8_ ? (double{range.high} - range.low) / 255 : range.magnitude() / 16383.0;
      noise += reader.of(own, step, weight_levels_);
    }
    return noise;
  }

  const ChannelGroup& group_;
  const std::map<ValueId, std::vector<Range>>& limits_;
  bool is_int8_;
  double weight_levels_;
  std::int64_t filters_ = 0;  ///< Of all readers.
  double least_count_ = std::numeric_limits<double>::infinity();
  std::vector<Range> joint_limits_;  ///< By factor.
  std::vector<double> gains_;        ///< Likewise.
  std::vector<std::pair<ValueId, RoundingNoise>> readers_;
};

}  // namespace

void Equalizer::choose(const ChannelGroup& group, Precision precision, double deviations,
                       Calibration& calibration) const {
  calibration.equalization.erase(group.name);
  std::map<ValueId, std::vector<Range>> limits;
  bool is_finite = true;
  for (const ChannelGroup::Member& member : group.members) {
    const std::string& name = graph_.values[member.value].name;
    calibration.equalized_ranges.erase(name);
    const Range* whole = entry_for(observation_.ranges, name);
    const auto planes = observation_.planes.find(member.value);
    if (whole == nullptr || planes == observation_.planes.end()) continue;
    is_finite &= whole->magnitude() < 0x1p60F;
    if (!is_finite) continue;

    std::vector<Range>& channels = limits[member.value] = planes->second.limits(deviations);
    const Range bounds = whole->joined({});
    for (Range& each : channels) {
      each = {std::max(each.low, bounds.low), std::min(each.high, bounds.high)};
    }
    calibration.ranges[name] = deviations == unclipped
                                   ? *whole
                                   : scaled_range(channels, std::vector<float>(channels.size(), 1));
  }
  if (!is_finite || !is_integer(precision) || group.scaling == ChannelGroup::Scaling::none ||
      scheme_.mirrors_hardware()) {
    return;
  }

  FactorSearch search(group, limits, precision, scheme_);
  for (const std::size_t index : group.readers) {
    const Product& product = products_[index];
    if (!limits.contains(product.input)) return;
    search.add_reader(product, graph_.values[product.weights].constant,
                      observation_.input_of(product));
  }
  std::vector<float> factors = search.best_factors();
  if (factors.empty()) return;
  for (const auto& [value, channels] : limits) {
    calibration.equalized_ranges[graph_.values[value].name] =
        scaled_range(channels, group.factors_of(value, factors));
  }
  calibration.equalization[group.name] = std::move(factors);
}

}  // namespace tachy::quantize
