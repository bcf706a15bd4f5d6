#pragma once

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
    x = combine(x, _mm512_shuffle_f32x4(x, x, 0x4E));
    x = combine(x, _mm512_shuffle_f32x4(x, x, 0xB1));
    x = combine(x, _mm512_shuffle_ps(x, x, 0x4E));
    return combine(x, _mm512_shuffle_ps(x, x, 0xB1));
  }

 private:
  TACHY_INLINE static std::uint16_t first_lanes(int count) {
    return static_cast<std::uint16_t>((1U << count) - 1);
  }
};

}  // namespace tachy::cpu
