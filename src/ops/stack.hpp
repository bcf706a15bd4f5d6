// Between a tensor and its slices along an axis, which lack that axis.
#pragma once

#include <cstdint>
#include <span>

#include "base/shape.hpp"

namespace tachy::ops {

/// Throws unless every slice is of `type`. `axis` counts in the result.
Tensor stack(const TensorType& type, std::span<const Tensor> slices, std::int64_t axis);

Tensor unstack(const Tensor& whole, std::int64_t axis, std::int64_t position);

}  // namespace tachy::ops
