#pragma once

#include <utility>

// Tests put SIMDe's emulation in the place of the real header.
#ifndef SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#endif

#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

using Float16 = float __attribute__((vector_size(64)));
using Bits16 = std::uint32_t __attribute__((vector_size(64)));

/// AVX-512 Foundation.
struct Avx512 : VectorBase<Avx512, Float16, Bits16> {
  static constexpr const char* name = "avx512";
  static constexpr int macs_per_cycle = 32;

  // There are 32 vector registers, but each row needs a general one: 8 rows leave the loop its own.
  using Tiles =
      TileList<RegisterTile<6, 4>, RegisterTile<8, 3>, RegisterTile<8, 2>, RegisterTile<8, 1>>;

  TACHY_INLINE static Float fma(Float a, Float b, Float c) { return _mm512_fmadd_ps(a, b, c); }

#ifdef __AVX512F__
  // As for AVX2, naming the form ties each sum to its register; GCC's own choice spills.
  TACHY_INLINE static Float multiply_accumulate(Float a, Float b, Float sum) {
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#endif

  TACHY_INLINE static Float sqrt(Float x) { return _mm512_sqrt_ps(x); }
  TACHY_INLINE static Float at_least(Float x, Float low) { return _mm512_max_ps(low, x); }
  TACHY_INLINE static Float at_most(Float x, Float high) { return _mm512_min_ps(high, x); }

  TACHY_INLINE static Float load_part(const float* source, int count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), source);
  }

  TACHY_INLINE static void store_part(float* target, Float vector, int count) {
    _mm512_mask_storeu_ps(target, first_lanes(count), vector);
  }

  template <class Combine>
  TACHY_INLINE static Float across(Float x, Combine combine) {
    constexpr auto lanes = std::make_integer_sequence<int, width>();
    x = combine(x, partners<8>(x, lanes));
    x = combine(x, partners<4>(x, lanes));
    x = combine(x, partners<2>(x, lanes));
    return combine(x, partners<1>(x, lanes));
  }

 private:
  template <int Distance, int... Lanes>
  TACHY_INLINE static Float partners(Float x, std::integer_sequence<int, Lanes...> /*lanes*/) {
    return __builtin_shufflevector(x, x, (Lanes ^ Distance)...);
  }

  TACHY_INLINE static std::uint16_t first_lanes(int count) {
    return static_cast<std::uint16_t>((1U << count) - 1);
  }
};

}  // namespace tachy::cpu
