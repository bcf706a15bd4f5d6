// Transcendental functions on bundles of vectors. The coefficients are minimax fits for relative
// error. No function uses a reciprocal estimate, whose bits differ between vendors.
#pragma once

#include <cstdint>
#include <numbers>

#include "cpu/simd/bundle.hpp"

namespace tachy::cpu {

inline constexpr float log2_e = std::numbers::log2e_v<float>;

template <class Floats>
class Math {
 public:
  /// 2^t for t <= 0, within 2e-7 of it down to -126, and 0 below -126.5.
  TACHY_INLINE static Floats exp2_negative(const Floats& t) {
    const auto [whole, f] = split_power(at_least(t, -127));
    return exp2_fraction(f) * whole;
  }

  /// e^x within 3e-7, over the whole range of float.
  TACHY_INLINE static Floats exp(const Floats& argument) {
    const Floats x = clamp(argument, -104, 89);
    const Floats n = fma(x, log2_e, rounder) - rounder;
    // ln 2 in two parts, the first so short that n times it is exact.
    // NOLINTNEXTLINE(modernize-use-std-numbers)
    const Floats rest = fma(n, 2.12194440e-4F, fma(n, -0.693359375F, x));
    // 2^n in two factors, since it alone may not be a normal number.
    const Floats half = fma(n, 0.5F, rounder);
    return exp2_fraction(rest * log2_e) * whole_power(half) *
           whole_power(n - (half - rounder) + rounder);
  }

  /// 1 / (1 + e^-x) within 6e-7. There is a division anyway, so 2^f is taken as (p + f) / (p - f)
  /// with p even in f, which is half the work of a polynomial.
  TACHY_INLINE static Floats sigmoid(const Floats& x) {
    const auto [whole, f] = split_power(clamp(x * -log2_e, -127, 128));
    const Floats p = fma(f * f, 0.115236059F, 2.88540812F);
    const Floats below = p - f;
    return below / fma(whole, p + f, below);
  }

  /// x Phi(x), as (x + |x|) / 2 - |x| Phi(-|x|) with the logarithm of that tail fitted. It is
  /// within 7e-7 absolutely, and unlike 1 + erf it keeps three digits as far down as x = -6.
  TACHY_INLINE static Floats gelu(const Floats& x) {
    const Floats negative = x.with_bits([](auto bits) { return bits | sign_bit; });
    const Floats n = at_least(negative, -10);
    const auto [whole, f] =
        split_power(polynomial(n, -1.0F, 1.15111487F, -0.459044281F, 0.0530759807F, 0.00790019354F,
                               0.000728576205F, 3.01572881e-05F));
    return fma(exp2_fraction(f), n * whole, fma(negative, -0.5F, x * 0.5F));
  }

  /// Within 5e-7.
  TACHY_INLINE static Floats erf(const Floats& x) {
    const Floats u = x * x;
    const Floats above =
        polynomial(u, 1.12837895F, 0.289362846F, 0.063802524F, 0.00746425471F, 0.00027148072F);
    const Floats below = polynomial(u, 1.0F, 0.589768317F, 0.153164213F, 0.0224407597F,
                                    0.00188072713F, 1.62222297e-05F);
    return if_greater(u, 3.8F * 3.8F, sign(x), x * above / below);
  }

  /// Within 4e-7.
  TACHY_INLINE static Floats tanh(const Floats& x) {
    const Floats u = x * x;
    const Floats above =
        polynomial(u, 1.0F, 0.134132468F, 0.00353402676F, 2.1251043e-05F, 1.42692272e-08F);
    const Floats below =
        polynomial(u, 1.0F, 0.467465696F, 0.026022751F, 0.000334886466F, 8.14512286e-07F);
    return if_greater(u, 8.5F * 8.5F, sign(x), clamp(x * above / below, -1, 1));
  }

  TACHY_INLINE static Floats absolute(const Floats& x) {
    return x.with_bits([](auto bits) { return bits & ~sign_bit; });
  }

 private:
  static constexpr std::uint32_t sign_bit = 0x8000'0000;
  static constexpr std::uint32_t bits_of_one = 0x3F80'0000;

  // Adding it rounds to an integer n, and leaves the biased exponent of 2^n in the low bits.
  static constexpr float rounder = 0x1.8p23F + 127;

  /// `whole` times 2^`fraction`.
  struct Power {
    Floats whole;
    Floats fraction;
  };

  TACHY_INLINE static Floats sign(const Floats& x) {
    return x.with_bits([](auto bits) { return (bits & sign_bit) | bits_of_one; });
  }

  template <class... Higher>
  TACHY_INLINE static Floats polynomial(const Floats& x, float lowest, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return lowest;
    } else {
      return fma(polynomial(x, higher...), x, lowest);
    }
  }

  TACHY_INLINE static Floats whole_power(const Floats& rounded) {
    return rounded.with_bits([](auto bits) { return bits << 23U; });
  }

  /// 2^f for |f| <= 1/2.
  TACHY_INLINE static Floats exp2_fraction(const Floats& f) {
    // NOLINTNEXTLINE(modernize-use-std-numbers): a fitted coefficient
    return polynomial(f, 1.0F, 0.693146978F, 0.240222421F, 0.0555073375F, 0.00967151288F,
                      0.00132647274F);
  }

  /// 2^t for t in [-127, 128]; the exponent fields of these two limits spell zero and infinity.
  TACHY_INLINE static Power split_power(const Floats& t) {
    const Floats rounded = t + rounder;
    return {whole_power(rounded), t - (rounded - rounder)};
  }
};

}  // namespace tachy::cpu
