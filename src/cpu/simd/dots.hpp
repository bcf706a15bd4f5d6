// The multiplies of products on codes. A *step* of depth is 32 bits of a row: four bytes, two
// shorts or halves, or one float. A Dot says how to load four steps of a row (a quad) and one step
// of the weights of `columns` columns, and how to add their products to a vector of sums.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

/// What most Dots have in common: one 32-bit sum a column.
template <class Simd, class SumVector, int Depth>
struct LaneDot {
  using Sum = SumVector;

  static constexpr int columns = Simd::width;
  static constexpr int macs = Depth * columns;
  static constexpr int weight_bytes = step_bytes * columns;
  static constexpr int input_bias = 0;

  TACHY_INLINE static void widen(Sum sum, typename Simd::Float* floats) {
    *floats = __builtin_convertvector(sum, typename Simd::Float);
  }
};

/// Integers, with each step of a row broadcast from memory.
template <class Simd, int Depth>
struct BroadcastDot : LaneDot<Simd, typename Simd::Int, Depth> {
  using Weights = typename Simd::Int;
  using Quad = const std::byte*;

  TACHY_INLINE static Weights load_weights(const std::byte* source) {
    return load_as<Weights>(source);
  }
  TACHY_INLINE static Quad load_quad(const std::byte* source) { return source; }
  TACHY_INLINE static Quad load_step(const std::byte* source) { return source; }

  template <int Lane>
  TACHY_INLINE static Weights broadcast(Quad quad) {
    return Weights{} + load_as<std::int32_t>(quad + Lane * step_bytes);
  }
};

template <class Simd>
struct ByteDot : BroadcastDot<Simd, 4> {
  using Int = typename Simd::Int;

  static constexpr Arithmetic arithmetic = Simd::byte_arithmetic;
  static constexpr float cost = Simd::byte_dot_cost;

  template <int Lane>
  TACHY_INLINE static Int accumulate(const std::byte* quad, Int weights, Int sum) {
    return Simd::dot_bytes(ByteDot::template broadcast<Lane>(quad), weights, sum);
  }
};

template <class Simd>
struct ShortDot : BroadcastDot<Simd, 2> {
  using Int = typename Simd::Int;

  static constexpr Arithmetic arithmetic = Arithmetic::shorts;
  static constexpr float cost = Simd::short_dot_cost;

  template <int Lane>
  TACHY_INLINE static Int accumulate(const std::byte* quad, Int weights, Int sum) {
    return Simd::dot_shorts(ShortDot::template broadcast<Lane>(quad), weights, sum);
  }
};

/// Floats times halves, which are widened in registers.
template <class Simd>
struct WideningDot : LaneDot<Simd, typename Simd::Float, 1> {
  using Weights = typename Simd::Float;
  using Quad = typename Simd::Quad;

  static constexpr Arithmetic arithmetic = Arithmetic::widened_halves;
  static constexpr float cost = 1;
  static constexpr int weight_bytes = sizeof(typename Simd::Halves);

  TACHY_INLINE static Weights load_weights(const std::byte* source) {
    return Simd::widen_halves(load_as<typename Simd::Halves>(source));
  }
  TACHY_INLINE static Quad load_quad(const std::byte* source) {
    return Simd::load_quad(reinterpret_cast<const float*>(source));
  }
  TACHY_INLINE static Quad load_step(const std::byte* source) {
    if constexpr (std::is_pointer_v<Quad>) {
      return load_quad(source);
    } else {
      return Simd::broadcast(load_as<float>(source));
    }
  }

  template <int Lane>
  TACHY_INLINE static Weights accumulate(Quad quad, Weights weights, Weights sum) {
    return Simd::multiply_accumulate(Simd::broadcast_lane(quad, Lane), weights, sum);
  }
};

}  // namespace tachy::cpu
