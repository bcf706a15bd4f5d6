#include "quantize/weight_codes.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ops/compose.hpp"

namespace tachy::quantize {
namespace {

constexpr float most_pair_sum = 128;
constexpr std::size_t run_length = 64;
constexpr double most_run_sum = 65535;
/// Times an activation's scale, it is still a normal number.
constexpr float least_weight_scale = 0x1p-60F;

/// To nearest even, for magnitudes below 2^22. Unlike `nearbyint` it needs no call.
float whole(float value) { return (value + 0x1.8p23F) - 0x1.8p23F; }

/// Encodes one filter, [channel][tap], at a time.
class FilterCoder {
 public:
  FilterCoder(const Product& product, DataType code, bool for_16_bit_inputs)
      : channels_(static_cast<std::size_t>(product.channels)),
        taps_(static_cast<std::size_t>(product.taps)),
        limit_(code == DataType::int8 ? 127 : 32767),
        has_pairs_(code == DataType::int8),
        has_runs_(for_16_bit_inputs),
        is_depthwise_(product.channels == 1 && (product.groups > 1 || product.filters == 1)),
        exact_(channels_ * taps_),
        codes_(channels_ * taps_) {}

  [[nodiscard]] std::size_t depth() const { return codes_.size(); }

  /// The least scale at which no weight and no pair has to be clipped.
  [[nodiscard]] float unclipped_scale(std::span<const float> filter) const {
    float scale = 0;
    for (const float weight : filter) scale = std::max(scale, std::fabs(weight));
    scale /= limit_;
    for_each_pair([&](std::size_t first, std::size_t second) {
      scale = std::max(scale, std::fabs(filter[first] / 2 + filter[second] / 2) / 64);
    });
    return scale;
  }

  /// The least scale that is run-safe, however the weights are rounded.
  [[nodiscard]] float run_safe_scale(std::span<const float> filter) const {
    if (!has_runs_) return 0;
    const std::size_t padded = channels_ + channels_ % 2;
    const std::size_t length = is_depthwise_ ? padded * taps_ : run_length;
    double most = 0;
    double sum = 0;
    for (std::size_t place = 0; place < padded * taps_; ++place) {
      if (place % length == 0) sum = 0;
      const std::size_t channel = place % padded;
      if (channel < channels_) sum += std::fabs(filter[channel * taps_ + place / padded]);
      most = std::max(most, sum);
    }
    const double rounding = std::min(static_cast<double>(length), most_run_sum / 2);
    return static_cast<float>(most / (most_run_sum - rounding));
  }

  /// The sum of the squared errors of the nearest codes.
  double error_at(std::span<const float> filter, float scale) {
    clip(filter, scale);
    double error = 0;
    for (std::size_t index = 0; index < depth(); ++index) {
      const double difference = whole(exact_[index]) * scale - filter[index];
      error += difference * difference;
    }
    return error;
  }

  /// Valid until the next call.
  std::span<const float> encode(std::span<const float> filter, float scale) {
    clip(filter, scale);
    std::ranges::transform(exact_, codes_.begin(), whole);
    if (taps_ > 1) {
      for (std::size_t channel = 0; channel < channels_; ++channel) keep_sum(channel * taps_);
    }
    for_each_pair([&](std::size_t first, std::size_t second) {
      while (std::fabs(codes_[first] + codes_[second]) > most_pair_sum) {
        const auto excess = [&](std::size_t at) {
          return std::fabs(codes_[at]) - std::fabs(exact_[at]);
        };
        float& code = codes_[excess(first) >= excess(second) ? first : second];
        code -= std::copysign(1.0F, code);
      }
    });
    return codes_;
  }

 private:
  template <class Visit>
  void for_each_pair(const Visit& visit) const {
    for (std::size_t channel = 0; has_pairs_ && channel + 1 < channels_; channel += 2) {
      for (std::size_t at = channel * taps_; at < (channel + 1) * taps_; ++at) {
        visit(at, at + taps_);
      }
    }
  }

  /// Sets `exact_` to the weights in steps of `scale`, within the bounds.
  void clip(std::span<const float> filter, float scale) {
    std::ranges::transform(filter, exact_.begin(), [&](float weight) {
      return std::clamp(weight / scale, -limit_, limit_);
    });
    for_each_pair([&](std::size_t first, std::size_t second) {
      const float sum = exact_[first] + exact_[second];
      const float excess = sum - std::clamp(sum, -most_pair_sum, most_pair_sum);
      exact_[first] -= excess / 2;
      exact_[second] -= excess / 2;
    });
  }

  /// Neighbouring pixels are alike, so errors that cancel over a channel's taps mostly cancel in
  /// the result. The codes that came closest to it are rounded the other way (SQuant, Guo 2022).
  void keep_sum(std::size_t first) {
    float lacking = 0;
    for (std::size_t at = first; at < first + taps_; ++at) lacking += exact_[at] - codes_[at];
    const float step = std::copysign(1.0F, lacking);
    for (auto flips = static_cast<int>(whole(std::fabs(lacking))); flips > 0; --flips) {
      std::size_t best = first;
      for (std::size_t at = first; at < first + taps_; ++at) {
        if ((exact_[at] - codes_[at]) * step > (exact_[best] - codes_[best]) * step) best = at;
      }
      codes_[best] += step;
    }
  }

  std::size_t channels_;
  std::size_t taps_;
  float limit_;
  bool has_pairs_;
  bool has_runs_;
  bool is_depthwise_;
  std::vector<float> exact_;
  std::vector<float> codes_;
};

/// One scale for all of `filters`. With `clips`, finer ones are tried while the error falls.
float choose_scale(FilterCoder& coder, std::span<const float> filters, bool power_of_two,
                   bool clips) {
  const auto for_each_filter = [&](const auto& visit) {
    for (std::size_t first = 0; first < filters.size(); first += coder.depth()) {
      visit(filters.subspan(first, coder.depth()));
    }
  };
  const auto error_at = [&](float scale) {
    double error = 0;
    for_each_filter([&](std::span<const float> filter) { error += coder.error_at(filter, scale); });
    return error;
  };

  float least = least_weight_scale;
  float scale = least;
  for_each_filter([&](std::span<const float> filter) {
    least = std::max(least, coder.run_safe_scale(filter));
    scale = std::max({scale, least, coder.unclipped_scale(filter)});
  });
  if (power_of_two) scale = power_of_two_above(scale);
  if (!clips) return scale;

  const float ratio = power_of_two ? 0.5F : 0.96F;
  for (double error = error_at(scale); scale * ratio >= least; scale *= ratio) {
    const double finer = error_at(scale * ratio);
    if (finer >= error) break;
    error = finer;
  }
  return scale;
}

template <class Code>
WeightCodes encode_filters(const Product& product, const Tensor& filters, Precision precision,
                           const Scheme& scheme) {
  FilterCoder coder(product, data_type_of<Code>(), precision == Precision::int16);
  const std::span<const float> all = filters.values<float>();
  const std::size_t sharing = scheme.per_tensor ? all.size() : coder.depth();
  const bool clips = scheme.weight_clipping && sizeof(Code) == 1;

  WeightCodes result{Tensor(data_type_of<Code>(), filters.shape())};
  Code* target = result.codes.template mutable_values<Code>().data();
  float scale = 1;
  for (std::size_t first = 0; first < all.size(); first += coder.depth()) {
    if (first % sharing == 0) {
      scale = choose_scale(coder, all.subspan(first, sharing), scheme.power_of_two, clips);
    }
    result.scales.push_back(scale);
    for (const float code : coder.encode(all.subspan(first, coder.depth()), scale)) {
      *target++ = static_cast<Code>(code);
    }
  }
  return result;
}

}  // namespace

Tensor divided_by(std::span<const float> factors, const Product& product, const Tensor& weights) {
  if (factors.empty()) return weights;
  Tensor result = weights.clone();
  float* weight = result.mutable_values<float>().data();
  const auto divide = [&](std::int64_t first_channel, std::int64_t run) {
    for (const float factor : factors.subspan(first_channel, product.channels)) {
      for (std::int64_t count = run; count > 0; --count) *weight++ /= factor;
    }
  };
  if (product.filters_last) {
    divide(0, product.filters);
    return result;
  }
  for (std::int64_t filter = 0; filter < product.filters; ++filter) {
    divide(product.first_channel(filter), product.taps);
  }
  return result;
}

WeightCodes encode_weights(const Product& product, const Tensor& weights, Precision precision,
                           const Scheme& scheme) {
  if (precision == Precision::fp32) return {weights};
  if (precision == Precision::fp16) return {ops::converted(weights, DataType::float16)};

  const auto turned = [&](const Tensor& matrix) {
    return product.filters_last ? ops::apply_operator("Transpose", {matrix}) : matrix;
  };
  const Tensor filters = turned(weights);
  WeightCodes result = has_byte_weights(precision, scheme)
                           ? encode_filters<std::int8_t>(product, filters, precision, scheme)
                           : encode_filters<std::int16_t>(product, filters, precision, scheme);
  result.codes = turned(result.codes);
  return result;
}

float power_of_two_above(float value) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return fraction == 0.5F ? value : std::ldexp(1.0F, exponent);
}

}  // namespace tachy::quantize
