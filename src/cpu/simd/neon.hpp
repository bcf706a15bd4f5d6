#pragma once

#include <arm_neon.h>

#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

/// AArch64 Advanced SIMD.
struct Neon : VectorBase<Neon, Float4, Bits4> {
  static constexpr const char* name = "neon";
  static constexpr int macs_per_cycle = 8;

  // Of 32 registers, a row of weights takes one per vector, and each row one for its quad.
  using Tiles = TileList<RegisterTile<5, 4>, RegisterTile<6, 3>, RegisterTile<8, 2>>;

  // A quad is one load, and its broadcasts fold into multiplies by lane.
  using Quad = Float;
  TACHY_INLINE static Quad load_quad(const float* source) {
    Quad quad = load(source);
    // Seeing only single lanes in use, GCC would bring each one in through a general register.
    asm("" : "+w"(quad));
    return quad;
  }
  TACHY_INLINE static Float broadcast_lane(Quad quad, int lane) { return vdupq_n_f32(quad[lane]); }

  TACHY_INLINE static Float fma(Float a, Float b, Float c) { return vfmaq_f32(c, a, b); }
  TACHY_INLINE static Float sqrt(Float x) { return vsqrtq_f32(x); }

  // These also pass on a NaN in the bound. That suits a clamp, but not `at_least`, which pools.
  TACHY_INLINE static Float clamp(Float x, Float low, Float high) {
    return vminq_f32(vmaxq_f32(x, low), high);
  }

  template <class Combine>
  TACHY_INLINE static Float across(Float x, Combine combine) {
    x = combine(x, vextq_f32(x, x, 2));
    return combine(x, vrev64q_f32(x));
  }
};

}  // namespace tachy::cpu
