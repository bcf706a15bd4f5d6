// What the hardware can do at best: a tile's multiplies on operands that never leave the
// first-level cache, with no stores and no epilogue; and bare reading.
#pragma once

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

/// The float product, in the form of a Dot.
template <class Simd>
struct FloatDot {
  using Sum = typename Simd::Float;
  using Weights = Sum;
  using Quad = typename Simd::Quad;

  static constexpr int macs = Simd::width;
  static constexpr int weight_bytes = sizeof(Weights);

  TACHY_INLINE static Weights load_weights(const std::byte* source) {
    return load_as<Weights>(source);
  }
  TACHY_INLINE static Quad load_quad(const std::byte* source) {
    return Simd::load_quad(reinterpret_cast<const float*>(source));
  }
  template <int Lane>
  TACHY_INLINE static Sum accumulate(Quad quad, Weights weights, Sum sum) {
    return Simd::fma(Simd::broadcast_lane(quad, Lane), weights, sum);
  }
};

template <class Dot, class Tile>
class PeakProduct {
 public:
  static std::int64_t run(const std::byte* operands, std::int64_t rounds) {
    Sum sums[Tile::rows][Tile::vectors];
    TACHY_UNROLL for (auto& row : sums) { TACHY_UNROLL for (Sum& sum : row) sum = Sum{}; }
    for (std::int64_t round = 0; round < rounds; ++round) {
      // The compiler must not know that each round reads the same.
      asm volatile("" : "+r"(operands));
      Quad quads[Tile::rows];
      TACHY_UNROLL for (int r = 0; r < Tile::rows; ++r) {
        quads[r] = Dot::load_quad(operands + panel_bytes + r * (4 * step_bytes));
      }
      accumulate<0>(sums, quads, operands);
      accumulate<1>(sums, quads, operands);
      accumulate<2>(sums, quads, operands);
      accumulate<3>(sums, quads, operands);
    }
    TACHY_UNROLL for (auto& row : sums) {
      TACHY_UNROLL for (const Sum sum : row) [[maybe_unused]] const volatile Sum used = sum;
    }
    return rounds * 4 * Tile::rows * Tile::vectors * Dot::macs;
  }

 private:
  using Sum = typename Dot::Sum;
  using Quad = typename Dot::Quad;

  static constexpr std::int64_t step_weights = std::int64_t{Tile::vectors} * Dot::weight_bytes;
  static constexpr std::int64_t panel_bytes = 4 * step_weights;
  static_assert(panel_bytes + Tile::rows * (4 * step_bytes) <= peak_operand_bytes);

  template <int Lane>
  TACHY_INLINE static void accumulate(Sum (&sums)[Tile::rows][Tile::vectors],
                                      const Quad (&quads)[Tile::rows], const std::byte* panel) {
    typename Dot::Weights weights[Tile::vectors];
    TACHY_UNROLL for (int v = 0; v < Tile::vectors; ++v) {
      weights[v] = Dot::load_weights(panel + Lane * step_weights + v * Dot::weight_bytes);
    }
    TACHY_UNROLL for (int r = 0; r < Tile::rows; ++r) {
      TACHY_UNROLL for (int v = 0; v < Tile::vectors; ++v) {
        sums[r][v] = Dot::template accumulate<Lane>(quads[r], weights[v], sums[r][v]);
      }
    }
  }
};

template <class Simd>
void stream(const std::byte* memory, std::int64_t bytes) {
  using Bits = typename Simd::Bits;
  constexpr int chains = 8;
  Bits seen[chains]{};
  for (const std::byte* end = memory + bytes; memory < end; memory += sizeof seen) {
    TACHY_UNROLL for (int chain = 0; chain < chains; ++chain) {
      seen[chain] ^= load_as<Bits>(memory + chain * sizeof(Bits));
    }
  }
  TACHY_UNROLL for (const Bits bits : seen) [[maybe_unused]] const volatile Bits used = bits;
}

}  // namespace tachy::cpu
