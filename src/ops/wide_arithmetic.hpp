// Arithmetic that is defined for every value of each wide type (see elements.hpp).
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace tachy::ops {

/// Sums and products of integers wrap round; in `std::int64_t` itself, overflow would be undefined.
template <class Wide>
using Wrapping = std::conditional_t<std::is_integral_v<Wide>, std::uint64_t, Wide>;

template <class Wide>
Wide wrapping_add(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) + static_cast<Wrapping<Wide>>(b));
}

template <class Wide>
Wide wrapping_subtract(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) - static_cast<Wrapping<Wide>>(b));
}

template <class Wide>
Wide wrapping_multiply(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) * static_cast<Wrapping<Wide>>(b));
}

template <class Wide>
Wide wrapping_negate(Wide a) {
  return static_cast<Wide>(-static_cast<Wrapping<Wide>>(a));
}

/// Whether `a` is NaN, which no integer is.
template <class Wide>
bool is_nan(Wide a) {
  if constexpr (std::is_floating_point_v<Wide>) return std::isnan(a);
  return false;
}

/// NaN if either is.
template <class Wide>
Wide maximum(Wide a, Wide b) {
  return b > a || is_nan(b) ? b : a;
}

template <class Wide>
Wide minimum(Wide a, Wide b) {
  return b < a || is_nan(b) ? b : a;
}

template <class Wide>
Wide absolute(Wide a) {
  if constexpr (std::is_floating_point_v<Wide>) return std::fabs(a);
  return a > 0 ? a : wrapping_negate(a);
}

}  // namespace tachy::ops
