// Weights as codes. Integer codes keep the bounds of docs/reference/precision.md, so that no
// kernel's sum can saturate on any host.
#pragma once

#include <span>
#include <vector>

#include "quantize/products.hpp"
#include "quantize/scheme.hpp"

namespace tachy::quantize {

struct WeightCodes {
  Tensor codes;               ///< In the shape of the weights.
  std::vector<float> scales;  ///< For each filter; none for floats.
};

/// The weights for an input whose channels are multiplied by `factors`, if there are any.
Tensor divided_by(std::span<const float> factors, const Product& product, const Tensor& weights);

WeightCodes encode_weights(const Product& product, const Tensor& weights, Precision precision,
                           const Scheme& scheme);

/// The least power of two that is not below `value`.
float power_of_two_above(float value);

}  // namespace tachy::quantize
