// What rounding a convolution's input and weights adds to its results, from the statistics of the
// input's channels. Each filter's noise counts as a share of that filter's own signal, so the
// figure does not depend on how the next layer scales it.
#pragma once

#include <span>
#include <vector>

#include "quantize/products.hpp"

namespace tachy::quantize {

class RoundingNoise {
 public:
  RoundingNoise(const Product& product, const Tensor& weights, std::vector<double> variances);

  /// How much of a unit of noise on each channel of the input reaches the results.
  [[nodiscard]] std::span<const double> gains() const { return gains_; }

  /// For an input that is multiplied by `factors` and rounded to multiples of `step`, and filters
  /// whose largest weight is `levels` of their steps.
  [[nodiscard]] double of(std::span<const float> factors, double step, double levels) const;

 private:
  Product product_;
  std::vector<double> variances_;
  std::vector<float> peaks_;     ///< The largest weight of each filter on each of its channels.
  std::vector<double> weights_;  ///< Of each filter: the inverse of its signal.
  std::vector<double> gains_;
};

}  // namespace tachy::quantize
