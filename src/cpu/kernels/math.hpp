// Transcendental functions on vectors. The coefficients are minimax fits for relative error. No
// function uses a reciprocal estimate, whose bits differ between vendors.
#pragma once

#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

template <class Simd>
struct Math {
  using Float = typename Simd::Float;

  static constexpr float log2_e = 1.44269502F;

  /// 2^t, within 2e-7 of it from -126 to 127; 0 below -126.5, and infinite above 127.5.
  TACHY_INLINE static Float exp2(Float t) {
    const Power power = split_power(t);
    return power.fraction * power.whole;
  }

  /// e^x within 3e-7, over the whole range of float.
  TACHY_INLINE static Float exp(Float x) {
    x = Simd::clamp(x, all(-104), all(89));
    const Float n = Simd::fma(x, all(log2_e), all(rounder)) - rounder;
    // ln 2 in two parts, the first so short that n times it is exact.
    const Float rest = Simd::fma(n, all(2.12194440e-4F), Simd::fma(n, all(-0.693359375F), x));
    // 2^n in two factors, since it alone may not be a normal number.
    const Float half = Simd::fma(n, all(0.5F), all(rounder));
    return exp2_fraction(rest * log2_e) * whole_power(half) *
           whole_power(n - (half - rounder) + rounder);
  }

  /// numerator / (1 + e^-x): the sigmoid, and with x for the numerator, SiLU.
  TACHY_INLINE static Float logistic(Float numerator, Float x) {
    const Power power = split_power(x * -log2_e);
    return numerator / Simd::fma(power.fraction, power.whole, all(1));
  }

  /// Within 5e-7.
  TACHY_INLINE static Float erf(Float x) {
    const Float u = x * x;
    const Float above =
        polynomial(u, 1.12837895F, 0.289362846F, 0.063802524F, 0.00746425471F, 0.00027148072F);
    const Float below = polynomial(u, 1.0F, 0.589768317F, 0.153164213F, 0.0224407597F,
                                   0.00188072713F, 1.62222297e-05F);
    return u > all(3.8F * 3.8F) ? sign(x) : x * above / below;
  }

  /// Within 4e-7.
  TACHY_INLINE static Float tanh(Float x) {
    const Float u = x * x;
    const Float above =
        polynomial(u, 1.0F, 0.134132468F, 0.00353402676F, 2.1251043e-05F, 1.42692272e-08F);
    const Float below =
        polynomial(u, 1.0F, 0.467465696F, 0.026022751F, 0.000334886466F, 8.14512286e-07F);
    return u > all(8.5F * 8.5F) ? sign(x) : Simd::clamp(x * above / below, all(-1), all(1));
  }

  TACHY_INLINE static Float absolute(Float x) {
    return Simd::from_bits(Simd::to_bits(x) & ~sign_bit);
  }

 private:
  static constexpr std::uint32_t sign_bit = 0x8000'0000;

  // Adding it rounds to an integer n, and leaves the biased exponent of 2^n in the low bits.
  static constexpr float rounder = 0x1.8p23F + 127;

  struct Power {
    Float whole;
    Float fraction;
  };

  TACHY_INLINE static Float all(float value) { return Simd::broadcast(value); }

  TACHY_INLINE static Float sign(Float x) {
    return Simd::from_bits((Simd::to_bits(x) & sign_bit) | Simd::to_bits(all(1)));
  }

  template <class... Higher>
  TACHY_INLINE static Float polynomial(Float x, float lowest, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return all(lowest);
    } else {
      return Simd::fma(polynomial(x, higher...), x, all(lowest));
    }
  }

  TACHY_INLINE static Float whole_power(Float rounded) {
    return Simd::from_bits(Simd::to_bits(rounded) << 23U);
  }

  /// 2^f for |f| <= 1/2.
  TACHY_INLINE static Float exp2_fraction(Float f) {
    return polynomial(f, 1.0F, 0.693146978F, 0.240222421F, 0.0555073375F, 0.00967151288F,
                      0.00132647274F);
  }

  TACHY_INLINE static Power split_power(Float t) {
    // The exponent fields of these two limits spell zero and infinity.
    t = Simd::clamp(t, all(-127), all(128));
    const Float rounded = t + rounder;
    return {whole_power(rounded), exp2_fraction(t - (rounded - rounder))};
  }
};

}  // namespace tachy::cpu
