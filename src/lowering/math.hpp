// Transcendental functions on several floats at once. The coefficients are minimax fits for
// relative error. No function uses a reciprocal estimate, whose bits differ between vendors.
#pragma once

#include <cstdint>
#include <numbers>

#include "lowering/inline.hpp"

namespace tachy {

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
    const Floats rest = fma(n, -ln2_low, fma(n, -ln2_high, x));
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

  /// e^x - 1 for x <= 0, within 6e-7.
  TACHY_INLINE static Floats expm1_negative(const Floats& x) {
    const Floats series =
        x * polynomial(x, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
    return if_greater(x, -0.4F, series, exp2_negative(x * log2_e) - 1);
  }

  /// Within 3e-7. It takes x as m 2^n with m between sqrt(1/2) and sqrt(2).
  TACHY_INLINE static Floats log(const Floats& x) {
    constexpr std::uint32_t bits_of_least_m = 0x3F35'04F3;
    const Floats shifted =
        x.with_bits([](auto bits) { return bits + (bits_of_one - bits_of_least_m); });
    const Floats m =
        shifted.with_bits([](auto bits) { return (bits & 0x7F'FFFFU) + bits_of_least_m; });
    const Floats n =
        shifted.with_bits([](auto bits) { return (bits >> 23U) | 0x4B40'0000U; }) - rounder;
    const Floats result =
        fma(n, ln2_high, fma(n, ln2_low, log_ratio((m - 1) / fma(m, 0.5F, 0.5F))));
    const Floats undefined =
        if_greater(__FLT_MIN__, absolute(x), -__builtin_inff(), __builtin_nanf(""));
    return if_greater(x, 0, if_greater(x, __FLT_MAX__, x, result), undefined);
  }

  /// ln(1 + t) for t from 0 to 1, within 3e-7.
  TACHY_INLINE static Floats log1p_small(const Floats& t) { return log_ratio(t / fma(t, 0.5F, 1)); }

  /// Within 1e-6.
  TACHY_INLINE static Floats softplus(const Floats& x) {
    return at_least(x, 0) + log1p_small(exp(0 - absolute(x)));
  }

  /// x tanh(softplus x) within 1e-6. With n = e^x (e^x + 2), that tanh is n / (n + 2).
  TACHY_INLINE static Floats mish(const Floats& x) {
    const Floats e = exp(clamp(x, -104, 20));
    const Floats n = e * (e + 2);
    return x * (n / (n + 2));
  }

  /// Beyond it, the multiples of pi in `sine` are no longer exact.
  static constexpr float widest_angle = 8192;

  /// sin(x + `turn` pi) within 3e-7 absolutely, for a turn of 0 or 1/2.
  TACHY_INLINE static Floats sine(const Floats& x, float turn) {
    constexpr float even_rounder = 0x1.8p23F;
    const Floats rounded = fma(x, std::numbers::inv_pi_v<float>, turn) + even_rounder;
    const Floats n = rounded - even_rounder - turn;
    // pi in three parts, the first two so short that n times them is exact.
    // NOLINTNEXTLINE(modernize-use-std-numbers)
    const Floats rest = fma(n, -1.50995799e-7F, fma(n, -9.67502594e-4F, fma(n, -3.140625F, x)));
    const Floats parity = rounded.with_bits([](auto bits) { return (bits << 31U) | bits_of_one; });
    return parity * rest *
           polynomial(rest * rest, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880,
                      -1.0F / 39916800.0F);
  }

  /// To the nearest integer, ties to even.
  TACHY_INLINE static Floats round(const Floats& x) {
    const Floats size = absolute(x);
    return if_greater(0x1p23F, size, (size + 0x1p23F - 0x1p23F) * sign(x), x);
  }

  TACHY_INLINE static Floats floor(const Floats& x) {
    const Floats nearest = round(x);
    return if_greater(nearest, x, nearest - 1, nearest);
  }

  /// By squaring, so that a result which float can hold is exact.
  TACHY_INLINE static Floats power(const Floats& x, int exponent) {
    Floats result = 1;
    Floats factor = x;
    for (int rest = exponent < 0 ? -exponent : exponent; rest != 0; rest /= 2) {
      if (rest % 2 != 0) result = result * factor;
      factor = factor * factor;
    }
    return exponent < 0 ? 1 / result : result;
  }

  TACHY_INLINE static Floats absolute(const Floats& x) {
    return x.with_bits([](auto bits) { return bits & ~sign_bit; });
  }

 private:
  static constexpr std::uint32_t sign_bit = 0x8000'0000;
  static constexpr std::uint32_t bits_of_one = 0x3F80'0000;

  // ln 2 in two parts, the first so short that an exponent times it is exact.
  static constexpr float ln2_high = 0.693359375F;  // NOLINT(modernize-use-std-numbers)
  static constexpr float ln2_low = -2.12194440e-4F;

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

  /// ln((2 + u) / (2 - u)) for |u| <= 2/3.
  TACHY_INLINE static Floats log_ratio(const Floats& u) {
    return u * polynomial(u * u, 1.0F, 1.0F / 12, 1.0F / 80, 1.0F / 448, 1.0F / 2304, 1.0F / 11264,
                          1.0F / 53248);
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

}  // namespace tachy
