// Between real numbers and integers that stand for (integer - zero point) * scale.
#pragma once

#include <vector>

#include "base/shape.hpp"

namespace tachy::ops {

/// Rounds to nearest, ties to even, adds the zero point and saturates. NaN gives the zero point.
void store_quantized(std::vector<double> steps, std::span<const double> zero_points,
                     Tensor& output);

}  // namespace tachy::ops
