#include "quantize/rounding_noise.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tachy::quantize {

RoundingNoise::RoundingNoise(const Product& product, const Tensor& weights,
                             std::vector<double> variances)
    : product_(product), variances_(std::move(variances)), gains_(variances_.size()) {
  const float* weight = weights.values<float>().data();
  std::vector<double> squares(static_cast<std::size_t>(product.channels));
  peaks_.reserve(weights.size() / static_cast<std::size_t>(product.taps));
  for (std::int64_t filter = 0; filter < product.filters; ++filter) {
    const auto first = static_cast<std::size_t>(product.first_channel(filter));
    double signal = 0;
    for (std::size_t channel = 0; channel < squares.size(); ++channel) {
      float& peak = peaks_.emplace_back(0);
      squares[channel] = 0;
      for (std::int64_t tap = 0; tap < product.taps; ++tap, ++weight) {
        peak = std::max(peak, std::fabs(*weight));
        squares[channel] += double{*weight} * *weight;
      }
      signal += squares[channel] * variances_[first + channel];
    }
    weights_.push_back(signal > 0x1p-200 ? 1 / signal : 0);
    for (std::size_t channel = 0; channel < squares.size(); ++channel) {
      gains_[first + channel] += squares[channel] * weights_.back();
    }
  }
}

double RoundingNoise::of(std::span<const float> factors, double step, double levels) const {
  const auto channels = static_cast<std::size_t>(product_.channels);
  double from_input = 0;
  std::vector<float> inverses;
  std::vector<double> group_variances(static_cast<std::size_t>(product_.groups));
  for (std::size_t channel = 0; channel < gains_.size(); ++channel) {
    const double square = double{factors[channel]} * factors[channel];
    from_input += gains_[channel] / square;
    group_variances[channel / channels] += variances_[channel] * square;
    inverses.push_back(1 / factors[channel]);
  }
  double from_weights = 0;
  for (std::size_t filter = 0; filter < weights_.size(); ++filter) {
    const auto first =
        static_cast<std::size_t>(product_.first_channel(static_cast<std::int64_t>(filter)));
    float peak = 0;
    for (std::size_t channel = 0; channel < channels; ++channel) {
      peak = std::max(peak, peaks_[filter * channels + channel] * inverses[first + channel]);
    }
    from_weights += weights_[filter] * peak * peak * group_variances[first / channels];
  }
  // Rounding to a step adds a twelfth of its square.
  return (from_input * step * step +
          from_weights * static_cast<double>(product_.taps) / (levels * levels)) /
         12;
}

}  // namespace tachy::quantize
