#pragma once

#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

/// Four lanes on whatever the compiler's baseline offers, with no fused multiply-add.
struct Portable : VectorBase<Portable, Float4, Bits4> {
  static constexpr const char* name = "portable";
  static constexpr int macs_per_cycle = 4;

  // SSE2 has 16 registers, and needs one for the product before it is added.
  using Tiles = TileList<RegisterTile<5, 2>, RegisterTile<8, 1>>;
};

}  // namespace tachy::cpu
