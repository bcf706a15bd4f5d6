// The two 16-bit floating-point formats, converted in software so that every host agrees.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "tachy/tensor.hpp"

namespace tachy {

/// A sign bit, an exponent, and `FractionBits` of fraction, as in IEEE 754.
template <DataType Type, int FractionBits>
struct ShortFloat {
  static constexpr DataType data_type = Type;

  std::uint16_t bits = 0;

  /// The nearest value, ties to even. Every NaN becomes the positive quiet NaN.
  static ShortFloat nearest(double value) {
    if (std::isnan(value)) return {infinity | (unit / 2)};
    const int sign = std::signbit(value) ? sign_bit : 0;
    const auto raw = std::bit_cast<std::uint64_t>(std::fabs(value));
    const int exponent = static_cast<int>(raw >> 52U) - 1023;
    if (exponent > bias) return {static_cast<std::uint16_t>(sign | infinity)};

    // A subnormal keeps the least exponent and drops more of its significand instead.
    const int kept_exponent = std::max(exponent, 1 - bias);
    const int dropped = std::min(52 - FractionBits + kept_exponent - exponent, 63);
    const std::uint64_t significand = (raw & ((1ULL << 52U) - 1)) | (1ULL << 52U);
    const std::uint64_t odd = (significand >> dropped) & 1U;
    const auto rounded =
        static_cast<int>((significand + (1ULL << (dropped - 1)) - 1 + odd) >> dropped);
    // The leading one adds itself to the exponent, and so does a carry, up to infinity.
    return {static_cast<std::uint16_t>(sign | ((kept_exponent + bias - 1) * unit + rounded))};
  }

  /// Exact.
  explicit operator double() const {
    const int exponent = (bits & infinity) / unit;
    const int fraction = bits % unit;
    double magnitude = 0;
    if ((bits & infinity) == infinity) {
      magnitude = fraction == 0 ? std::numeric_limits<double>::infinity()
                                : std::numeric_limits<double>::quiet_NaN();
    } else {
      const auto scale =
          static_cast<std::uint64_t>(std::max(exponent, 1) - bias - FractionBits + 1023);
      magnitude =
          (exponent == 0 ? fraction : unit + fraction) * std::bit_cast<double>(scale << 52U);
    }
    return (bits & sign_bit) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int sign_bit = 0x8000;
  static constexpr int unit = 1 << FractionBits;  // one step of the exponent
  static constexpr int infinity = sign_bit - unit;
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
};

using Float16 = ShortFloat<DataType::float16, 10>;
using BFloat16 = ShortFloat<DataType::bfloat16, 7>;

}  // namespace tachy
