// The thin vector type. Kernels are templates over a `Simd` struct, one per instruction set, so the
// set is part of every symbol and the linker can never give one CPU another's code. For the same
// reason kernels call no standard-library template.
//
// Arithmetic and comparisons are the compiler's own vector operators. `VectorBase` spells the rest
// portably, and an instruction set replaces what it can do better.
#pragma once

#include <cstdint>
#include <type_traits>

#include "graph/quantization.hpp"
#include "lowering/inline.hpp"

namespace tachy::cpu {

/// Any vector, from or to memory of any type and alignment.
template <class Vector>
TACHY_INLINE Vector load_as(const void* source) {
  Vector vector;
  __builtin_memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class Vector>
TACHY_INLINE void store_as(void* target, Vector vector) {
  __builtin_memcpy(target, &vector, sizeof vector);
}

/// A GEMM's multiply (see dots.hpp), and the rows and vectors of accumulators that it keeps in
/// registers.
template <class DotType, int Rows, int Vectors>
struct Tile {
  using Dot = DotType;
  static constexpr int rows = Rows;
  static constexpr int vectors = Vectors;
};

template <class... Tiles>
struct TileList {};

/// A depthwise kernel's input, and how many kernel rows it stacks in a lane for one multiply.
template <DataType Input, int KGroup>
struct Stack {
  static constexpr DataType input = Input;
  static constexpr int k_group = KGroup;
};

template <class... Stacks>
struct StackList {};

/// A whole instruction set has a depthwise kernel for every storage type.
template <int IntegerKGroup>
using StacksOfEveryType =
    StackList<Stack<DataType::float32, 1>, Stack<DataType::float16, 1>,
              Stack<DataType::bfloat16, 1>, Stack<DataType::uint8, IntegerKGroup>,
              Stack<DataType::int16, IntegerKGroup>>;

template <class Element, int Count>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops a dependent attribute from an alias.
  typedef Element Type __attribute__((vector_size(Count * sizeof(Element))));
};

template <class Simd, class FloatVector, class BitsVector>
struct VectorBase {
  using Float = FloatVector;
  using Bits = BitsVector;  ///< Unsigned 32-bit lanes.

  static constexpr int width = sizeof(Float) / sizeof(float);

  using Int = typename VectorOf<std::int32_t, width>::Type;
  using Pairs = typename VectorOf<std::int16_t, 2 * width>::Type;
  using Packed = typename VectorOf<std::uint8_t, 4 * width>::Type;  ///< A register of bytes.
  // One stored value for each lane of a Float.
  using Bytes = typename VectorOf<std::uint8_t, width>::Type;
  using Shorts = typename VectorOf<std::int16_t, width>::Type;
  using Halves = typename VectorOf<std::uint16_t, width>::Type;

  static constexpr bool shares_pins_with_base = false;  ///< See `Extension`.

  using DepthwiseStacks = StacksOfEveryType<2>;

  /// Taken off each byte of a stack, where `dot_bytes` wants it signed. Such a set has
  /// `stack_rows`.
  static constexpr int stack_bias = 0;

  /// Whether `narrow_to_bfloats` is one instruction.
  static constexpr bool rounds_to_bfloats = false;

  /// See bundle.hpp: enough chains to fill two pipes, and few enough for 16 registers.
  static constexpr int bundle_size = 4;
  /// The same for post-ops, whose formulas hold more constants.
  static constexpr int post_op_bundle_size = 4;

  /// Whether an activation and the quantization after it take a pass each. As one chain, they may
  /// be longer than a core can overlap with the next.
  static constexpr bool splits_requantization = false;

  /// Whether reduced precision is worth special cases, each of which adds to the library's size.
  static constexpr bool is_tuned = true;

  /// Whether `fma` rounds once.
  static constexpr bool fuses = true;

  // Subtracting +0 changes no value, not even -0, so it compiles to a plain broadcast.
  TACHY_INLINE static Float broadcast(float value) { return value - Float{}; }

  TACHY_INLINE static Float load(const float* source) {
    Float vector;
    __builtin_memcpy(&vector, source, sizeof vector);
    return vector;
  }

  TACHY_INLINE static void store(float* target, Float vector) {
    __builtin_memcpy(target, &vector, sizeof vector);
  }

  /// The first `count` lanes, 0 < count < width, and zeros; touches no other memory.
  TACHY_INLINE static Float load_part(const float* source, int count) {
    Float vector{};
    TACHY_UNROLL for (int lane = 0; lane < width - 1; ++lane) {
      if (lane < count) vector[lane] = source[lane];
    }
    return vector;
  }

  TACHY_INLINE static void store_part(float* target, Float vector, int count) {
    TACHY_UNROLL for (int lane = 0; lane < width - 1; ++lane) {
      if (lane < count) target[lane] = vector[lane];
    }
  }

  /// `count` lanes where it is below the width, else a whole vector.
  TACHY_INLINE static Float load_up_to(const float* source, std::int64_t count) {
    return count >= width ? Simd::load(source) : Simd::load_part(source, static_cast<int>(count));
  }

  TACHY_INLINE static void store_up_to(float* target, Float vector, std::int64_t count) {
    if (count >= width) {
      Simd::store(target, vector);
    } else {
      Simd::store_part(target, vector, static_cast<int>(count));
    }
  }

  /// The first `count` lanes of `vector`, then those of `rest`.
  TACHY_INLINE static Float keep_first(Float vector, int count, Float rest) {
    Float lanes{};
    TACHY_UNROLL for (int lane = 0; lane < width; ++lane) lanes[lane] = static_cast<float>(lane);
    return lanes < broadcast(static_cast<float>(count)) ? vector : rest;
  }

  /// Four neighbouring scalars, to be broadcast one by one. x86 does that best from memory.
  using Quad = const float*;
  TACHY_INLINE static Quad load_quad(const float* source) { return source; }
  TACHY_INLINE static Float broadcast_lane(Quad quad, int lane) { return broadcast(quad[lane]); }

  TACHY_INLINE static Float fma(Float a, Float b, Float c) { return a * b + c; }

  /// `fma` in a GEMM or convolution: the one operation that counts as executed MACs.
  TACHY_INLINE static Float multiply_accumulate(Float a, Float b, Float sum) {
    return Simd::fma(a, b, sum);
  }

  // A NaN in `x` passes through all three.
  TACHY_INLINE static Float at_least(Float x, Float low) { return low > x ? low : x; }
  TACHY_INLINE static Float at_most(Float x, Float high) { return high < x ? high : x; }
  TACHY_INLINE static Float clamp(Float x, Float low, Float high) {
    return Simd::at_most(Simd::at_least(x, low), high);
  }

  TACHY_INLINE static Float sqrt(Float x) {
    TACHY_UNROLL for (int lane = 0; lane < width; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
    return x;
  }

  TACHY_INLINE static Bits to_bits(Float x) { return __builtin_bit_cast(Bits, x); }
  TACHY_INLINE static Float from_bits(Bits x) { return __builtin_bit_cast(Float, x); }

  /// The first `bytes` of any vector, and zeros; touches no other memory.
  template <class Vector>
  TACHY_INLINE static Vector load_some(const void* source, std::int64_t bytes) {
    if constexpr (sizeof(Vector) == sizeof(std::uint64_t)) {
      // In a register, since a load cannot be forwarded from several narrower stores.
      const auto* first = static_cast<const std::uint8_t*>(source);
      std::uint64_t word = 0;
      if ((bytes & 1) != 0) word = first[bytes - 1];
      if ((bytes & 2) != 0) word = word << 16U | load_as<std::uint16_t>(first + (bytes & 4));
      if ((bytes & 4) != 0) word = word << 32U | load_as<std::uint32_t>(first);
      return __builtin_bit_cast(Vector, word);
    }
    Vector vector{};
    move_some<sizeof vector>(&vector, source, bytes);
    return vector;
  }

  template <class Vector>
  TACHY_INLINE static void store_some(void* target, Vector vector, std::int64_t bytes) {
    move_some<sizeof vector>(target, &vector, bytes);
  }

  /// A half or a quarter of a vector, repeated to fill one.
  template <int Times>
  TACHY_INLINE static Int load_repeated(const void* source) {
    std::int32_t words[width / Times];
    __builtin_memcpy(words, source, sizeof words);
    Int vector{};
    for (int lane = 0; lane < width; ++lane) vector[lane] = words[lane % (width / Times)];
    return vector;
  }

  TACHY_INLINE static Int widen_bytes(Bytes x) { return __builtin_convertvector(x, Int); }
  TACHY_INLINE static Int widen_shorts(Shorts x) { return __builtin_convertvector(x, Int); }
  TACHY_INLINE static Pairs widen_to_pairs(typename VectorOf<std::uint8_t, 2 * width>::Type x) {
    return __builtin_convertvector(x, Pairs);
  }

  /// Puts each value at byte `Position` of its lane, where `stack` has a zero.
  template <int Position>
  TACHY_INLINE static Int stack_bytes(Int stack, const std::uint8_t* source) {
    Bytes x;
    __builtin_memcpy(&x, source, sizeof x);
    const auto placed = __builtin_bit_cast(Bits, Simd::widen_bytes(x)) << (8 * Position);
    return stack | __builtin_bit_cast(Int, placed);
  }

  TACHY_INLINE static Int stack_shorts(Shorts low, Shorts high) {
    const auto bits = [](Shorts x) __attribute__((always_inline)) {
      return __builtin_bit_cast(Bits, Simd::widen_shorts(x));
    };
    return __builtin_bit_cast(Int, (bits(low) & 0xFFFF) | bits(high) << 16);
  }

  // Both are for values that fit.
  TACHY_INLINE static Bytes narrow_to_bytes(Int x) { return __builtin_convertvector(x, Bytes); }
  TACHY_INLINE static Shorts narrow_to_shorts(Int x) { return __builtin_convertvector(x, Shorts); }

  /// Four vectors of values from 0 up, in order. Those above 255 saturate.
  TACHY_INLINE static Packed pack_bytes(const Int (&x)[4]) {
    Bytes parts[4];
    TACHY_UNROLL for (int part = 0; part < 4; ++part) {
      parts[part] = Simd::narrow_to_bytes(x[part] < 255 ? x[part] : Int{} + 255);
    }
    return __builtin_bit_cast(Packed, parts);
  }

  TACHY_INLINE static Float widen_halves(Halves halves) {
    const auto bits = __builtin_convertvector(halves, Bits);
    const Bits magnitude = bits & 0x7FFF;
    const Bits normal = (magnitude << 13) + ((127 - 15) << 23);
    // Not through a denormal float, which would be flushed.
    const Float tiny =
        __builtin_convertvector(__builtin_bit_cast(Int, magnitude), Float) * 0x1p-24F;
    const Bits finite = magnitude < 0x400 ? to_bits(tiny) : normal;
    return from_bits((magnitude < 0x7C00 ? finite : normal | 0x7F80'0000) | (bits >> 15 << 31));
  }

  /// To nearest, ties to even.
  TACHY_INLINE static Halves narrow_to_halves(Float x) {
    const Bits magnitude = to_bits(x) & 0x7FFF'FFFF;
    const Bits normal = (magnitude - ((127 - 15) << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    // Beside one half, a float's last bit is a denormal half's.
    const Bits tiny = to_bits(from_bits(magnitude) + 0.5F) - 0x3F00'0000;
    const Bits special = magnitude > 0x7F80'0000 ? Bits{} + 0x7E00 : Bits{} + 0x7C00;
    const Bits finite = magnitude < 0x3880'0000 ? tiny : normal;
    return __builtin_convertvector(
        (magnitude < 0x4780'0000 ? finite : special) | (to_bits(x) >> 31 << 15), Halves);
  }

  TACHY_INLINE static Float widen_bfloats(Shorts x) {
    return from_bits(__builtin_bit_cast(Bits, Simd::widen_shorts(x)) << 16);
  }

  /// To nearest, ties to even. The rounding of a NaN could carry into its sign.
  TACHY_INLINE static Shorts narrow_to_bfloats(Float x) {
    const Bits rounded = to_bits(x) + 0x7FFF + (to_bits(x) >> 16 & 1);
    const Bits bits = x <= __builtin_inff() ? rounded : Bits{} + 0x7FC0'0000;
    return Simd::narrow_to_shorts(__builtin_bit_cast(Int, bits) >> 16);
  }

  /// Adds to each lane the two products of its 16-bit halves, wrapping around.
  TACHY_INLINE static Int dot_shorts(Int a, Int b, Int sum) {
    const auto bits = [](Int x)
                          __attribute__((always_inline)) { return __builtin_bit_cast(Bits, x); };
    return __builtin_bit_cast(
        Int, bits(sum) + bits(low_short(a) * low_short(b)) + bits((a >> 16) * (b >> 16)));
  }

  TACHY_INLINE static Int low_short(Int x) {
    return __builtin_bit_cast(Int, __builtin_bit_cast(Bits, x) << 16) >> 16;
  }

  TACHY_INLINE static Int wrapping_add(Int a, Int b) {
    return __builtin_bit_cast(Int, __builtin_bit_cast(Bits, a) + __builtin_bit_cast(Bits, b));
  }

  /// One k-group of a GEMM; it counts as `Dot::macs` executed MACs.
  template <class Dot, int Lane>
  TACHY_INLINE static typename Dot::Accumulator dot(typename Dot::Quad quad,
                                                    typename Dot::Weights weights,
                                                    typename Dot::Accumulator sum) {
    return Dot::template accumulate<Lane>(quad, weights, sum);
  }

  /// Combines all lanes, pairwise, and leaves the result in every lane.
  template <class Combine>
  TACHY_INLINE static Float across(Float x, Combine combine) {
    TACHY_UNROLL for (int distance = width / 2; distance > 0; distance /= 2) {
      Float partner{};
      TACHY_UNROLL for (int lane = 0; lane < width; ++lane) partner[lane] = x[lane ^ distance];
      x = combine(x, partner);
    }
    return x;
  }

  /// Transposes `transpose_size` rows of as many values, keeping their bits.
  static constexpr int transpose_size = 4;
  TACHY_INLINE static void transpose(const float* source, std::int64_t source_stride, float* target,
                                     std::int64_t target_stride) {
    using Row = float __attribute__((vector_size(16)));
    Row rows[4];
    TACHY_UNROLL for (int row = 0; row < 4; ++row) {
      __builtin_memcpy(&rows[row], source + row * source_stride, sizeof(Row));
    }
    // Interleaving the halves twice is a transposition.
    TACHY_UNROLL for (int pass = 0; pass < 2; ++pass) {
      const Row zipped[]{__builtin_shufflevector(rows[0], rows[2], 0, 4, 1, 5),
                         __builtin_shufflevector(rows[0], rows[2], 2, 6, 3, 7),
                         __builtin_shufflevector(rows[1], rows[3], 0, 4, 1, 5),
                         __builtin_shufflevector(rows[1], rows[3], 2, 6, 3, 7)};
      TACHY_UNROLL for (int row = 0; row < 4; ++row) rows[row] = zipped[row];
    }
    TACHY_UNROLL for (int row = 0; row < 4; ++row) {
      __builtin_memcpy(target + row * target_stride, &rows[row], sizeof(Row));
    }
  }

 private:
  /// Fewer than `Size` bytes, in pieces of constant size: a call would cost the caller its
  /// registers.
  template <int Size>
  TACHY_INLINE static void move_some(void* target, const void* source, std::int64_t bytes) {
    if constexpr (Size > 1) {
      const std::int64_t piece = bytes & (Size / 2);
      if (piece != 0) __builtin_memcpy(target, source, Size / 2);
      move_some<Size / 2>(static_cast<char*>(target) + piece,
                          static_cast<const char*>(source) + piece, bytes);
    }
  }
};

/// An instruction set whose `fma` rounds once, however slowly: the epilogue of an integer layer
/// must give the same bits everywhere.
template <class Simd>
struct Fusing : Simd {
  using Float = typename Simd::Float;

  static constexpr int bundle_size = 1;
  static constexpr int post_op_bundle_size = 1;

  // Each lane is a call into the C library anyway.
  [[gnu::noinline]] static Float fma(Float a, Float b, Float c) {
    for (int lane = 0; lane < Simd::width; ++lane)
      c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
    return c;
  }
};

template <class Simd>
using Fused = std::conditional_t<Simd::fuses, Simd, Fusing<Simd>>;

/// Steps a pointer or an index where the optimiser cannot see. It would otherwise work out every
/// address of an unrolled tile ahead of the loop around it, and keep dozens of them on the stack.
template <class Position>
TACHY_INLINE void walk(Position& position, std::int64_t stride) {
  position += stride;
  asm("" : "+r"(position));
}

/// Has what follows load a value afresh, so that it holds no register through the loop before.
template <class T>
TACHY_INLINE void keep_in_memory(T& value) {
  asm("" : "+m"(value));
}

/// Calls `visit(at, lanes)` for each vector of a row; only the last may have fewer lanes.
template <class Simd, class Visit>
TACHY_INLINE void for_each_vector(std::int64_t count, Visit visit) {
  std::int64_t at = 0;
  for (; at + Simd::width <= count; at += Simd::width) visit(at, Simd::width);
  if (at < count) visit(at, count - at);
}

using Float4 = float __attribute__((vector_size(16)));
using Bits4 = std::uint32_t __attribute__((vector_size(16)));

// Always inlined, unlike std::min and std::max, so no copy of them is ever shared.
TACHY_INLINE constexpr std::int64_t smaller(std::int64_t a, std::int64_t b) {
  return a < b ? a : b;
}

TACHY_INLINE constexpr std::int64_t larger(std::int64_t a, std::int64_t b) { return a > b ? a : b; }

}  // namespace tachy::cpu
