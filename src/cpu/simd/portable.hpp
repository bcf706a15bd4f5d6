// Four lanes on whatever the compiler's baseline offers, with no fused multiply-add. It is the
// fallback for old CPUs, and calibration runs on it, since its bits are the same on every host.
#pragma once

#include "cpu/simd/dots.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

struct Portable : VectorBase<Portable, Float4, Bits4> {
  static constexpr const char* name = "portable";
  static constexpr int macs_per_cycle = 4;

  // SSE2 has 16 registers, and needs one for the product before it is added.
  using Tiles = TileList<Tile<FloatDot<Portable>, 5, 2>, Tile<FloatDot<Portable>, 8, 1>,
                         Tile<ShortDot<Portable>, 5, 2>, Tile<WidenedHalfDot<Portable>, 5, 2>,
                         Tile<WidenedBfloatDot<Portable>, 5, 2>>;

  static constexpr bool is_tuned = false;
  static constexpr bool fuses = false;
  static constexpr float short_dot_cost = 1;

  // It is long, and every tile would hold a copy for each accumulator.
  [[gnu::noinline]] static Halves narrow_to_halves(Float x) {
    // A conversion instruction sets the overflow flag from 65520 on, and so does this product.
    [[maybe_unused]] const volatile Float flagged =
        (from_bits(to_bits(x) & 0x7FFF'FFFF) + 16.0F) * 0x1p112F;
    return VectorBase::narrow_to_halves(x);
  }

#ifdef __SSE2__
  // The baseline of x86-64 has this, and no 32-bit multiply.
  TACHY_INLINE static Int dot_shorts(Int a, Int b, Int sum) {
    return wrapping_add(
        sum, __builtin_ia32_pmaddwd128(__builtin_bit_cast(Pairs, a), __builtin_bit_cast(Pairs, b)));
  }
#endif
};

}  // namespace tachy::cpu
