// Integer arithmetic for sizes and counts. Whatever comes from a file goes through the checked
// forms, so that an absurd size is an error and never a wrapped number.
#pragma once

#include <cstdint>

#include "base/error.hpp"

namespace tachy {

inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail_invalid("{} + {} does not fit in 64 bits", a, b);
  return sum;
}

inline std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_invalid("{} x {} does not fit in 64 bits", a, b);
  return product;
}

/// For `a` >= 0 and `b` > 0.
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) {
  return divide_up(a, multiple) * multiple;
}

}  // namespace tachy
