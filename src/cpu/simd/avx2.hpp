// AVX2: 16 registers of 8 floats, and two FMA pipes with a latency of 4, so a tile needs at least 8
// accumulators to keep them busy. Integer dot products take two or three instructions, until
// AVX-VNNI makes them one.
#pragma once

#include <immintrin.h>

#include "cpu/simd/dots.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

using Float8 = float __attribute__((vector_size(32)));
using Bits8 = std::uint32_t __attribute__((vector_size(32)));

/// AVX2 with FMA and F16C.
struct Avx2 : VectorBase<Avx2, Float8, Bits8> {
  static constexpr const char* name = "avx2";
  static constexpr int macs_per_cycle = 16;
  static constexpr int post_op_bundle_size = 3;
  static constexpr bool splits_requantization = true;

  // Beside the accumulators, a panel row takes a register per vector and the broadcast one. Integer
  // products take one more, and bytes another for a vector of ones. The one-vector tile is held to
  // 8 rows by the general registers, one per row.
  using Tiles =
      TileList<Tile<FloatDot<Avx2>, 6, 2>, Tile<FloatDot<Avx2>, 4, 3>, Tile<FloatDot<Avx2>, 8, 1>,
               Tile<ByteDot<Avx2>, 5, 2>, Tile<ByteDot<Avx2>, 8, 1>, Tile<ShortDot<Avx2>, 6, 2>,
               Tile<ShortDot<Avx2>, 8, 1>, Tile<WidenedHalfDot<Avx2>, 6, 2>,
               Tile<WidenedHalfDot<Avx2>, 4, 3>, Tile<WidenedHalfDot<Avx2>, 8, 1>,
               Tile<WidenedBfloatDot<Avx2>, 6, 2>, Tile<WidenedBfloatDot<Avx2>, 8, 1>>;

  static constexpr bool byte_dot_saturates = true;
  static constexpr float byte_dot_cost = 2;
  static constexpr float short_dot_cost = 1.35F;

  TACHY_INLINE static Float fma(Float a, Float b, Float c) { return _mm256_fmadd_ps(a, b, c); }

  // With every register in use, GCC's free choice among the three FMA forms ends in moves and
  // spills. Naming the form ties each accumulator to its register.
  TACHY_INLINE static Float multiply_accumulate(Float a, Float b, Float sum) {
    asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }

  TACHY_INLINE static Float sqrt(Float x) { return _mm256_sqrt_ps(x); }
  TACHY_INLINE static Float at_least(Float x, Float low) { return _mm256_max_ps(low, x); }
  TACHY_INLINE static Float at_most(Float x, Float high) { return _mm256_min_ps(high, x); }

  TACHY_INLINE static Float load_part(const float* source, int count) {
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(source, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lanes));
  }

  // A masked store takes about 12 cycles on AMD; these plain ones take three at most.
  TACHY_INLINE static void store_part(float* target, Float vector, int count) {
    __m128 rest = _mm256_castps256_ps128(vector);
    if ((count & 4) != 0) {
      _mm_storeu_ps(target, rest);
      rest = _mm256_extractf128_ps(vector, 1);
      target += 4;
    }
    if ((count & 2) != 0) {
      _mm_storeu_si64(target, _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
      target += 2;
    }
    if ((count & 1) != 0) _mm_store_ss(target, rest);
  }

  // Spelled out for the same reason as the FMA. The first instruction saturates its pairs.
  TACHY_INLINE static Int dot_bytes(Int a, Int b, Int sum) {
    Int products;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(products)
        : "x"(a), "x"(b), "x"(Pairs{} + 1));
    return sum;
  }

  TACHY_INLINE static Int dot_shorts(Int a, Int b, Int sum) {
    Int products;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(a), "x"(b));
    return sum;
  }

  template <int Times>
  TACHY_INLINE static Int load_repeated(const void* source) {
    if constexpr (Times == 2) return Int(_mm256_broadcastsi128_si256(load_as<__m128i>(source)));
    if constexpr (Times == 4) return Int(_mm256_set1_epi64x(load_as<std::int64_t>(source)));
  }

  TACHY_INLINE static Int widen_bytes(Bytes x) {
    return Int(_mm256_cvtepu8_epi32(_mm_loadu_si64(&x)));
  }
  TACHY_INLINE static Int widen_shorts(Shorts x) { return Int(_mm256_cvtepi16_epi32(__m128i(x))); }
  TACHY_INLINE static Pairs widen_to_pairs(VectorOf<std::uint8_t, 16>::Type x) {
    return Pairs(_mm256_cvtepu8_epi16(__m128i(x)));
  }
  TACHY_INLINE static Float widen_halves(Halves x) { return _mm256_cvtph_ps(__m128i(x)); }

  // A broadcast costs only its load, and leaves the shuffle within each half.
  template <int Position>
  TACHY_INLINE static Int stack_bytes(Int stack, const std::uint8_t* source) {
    constexpr std::uint32_t zeros = 0x8080'8080 & ~(0xFFU << 8 * Position);
    constexpr Bits order = Bits{0, 1, 2, 3, 4, 5, 6, 7} << 8 * Position | zeros;
    return stack | Int(_mm256_shuffle_epi8(_mm256_set1_epi64x(load_as<std::int64_t>(source)),
                                           __m256i(order)));
  }
  TACHY_INLINE static Int stack_shorts(Shorts low, Shorts high) {
    return Int(_mm256_set_m128i(_mm_unpackhi_epi16(__m128i(low), __m128i(high)),
                                _mm_unpacklo_epi16(__m128i(low), __m128i(high))));
  }

  TACHY_INLINE static Shorts narrow_to_shorts(Int x) {
    return Shorts(_mm_packs_epi32(_mm256_castsi256_si128(__m256i(x)),
                                  _mm256_extracti128_si256(__m256i(x), 1)));
  }
  TACHY_INLINE static Bytes narrow_to_bytes(Int x) {
    const auto shorts = __m128i(narrow_to_shorts(x));
    return Bytes(_mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts)));
  }
  // Packing works within each half, so the pieces need sorting.
  TACHY_INLINE static Packed pack_bytes(const Int (&x)[4]) {
    const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(__m256i(x[0]), __m256i(x[1])),
                                              _mm256_packs_epi32(__m256i(x[2]), __m256i(x[3])));
    return Packed(_mm256_permutevar8x32_epi32(bytes, __m256i(Int{0, 4, 1, 5, 2, 6, 3, 7})));
  }
  TACHY_INLINE static Halves narrow_to_halves(Float x) {
    return Halves(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
  }

  template <class Combine>
  TACHY_INLINE static Float across(Float x, Combine combine) {
    x = combine(x, _mm256_permute2f128_ps(x, x, 1));
    x = combine(x, _mm256_permute_ps(x, 0x4E));
    return combine(x, _mm256_permute_ps(x, 0xB1));
  }

  static constexpr int transpose_size = 8;
  TACHY_INLINE static void transpose(const float* source, std::int64_t source_stride, float* target,
                                     std::int64_t target_stride) {
    // Loading rows r and r + 4 into one register does the step across halves for free.
    TACHY_UNROLL for (std::int64_t column = 0; column < 8; column += 4) {
      Float rows[4];
      TACHY_UNROLL for (int row = 0; row < 4; ++row) {
        rows[row] = _mm256_loadu2_m128(source + (row + 4) * source_stride + column,
                                       source + row * source_stride + column);
      }
      const Float low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
      const Float low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
      const Float high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
      const Float high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
      float* out = target + column * target_stride;
      store(out, _mm256_shuffle_ps(low01, low23, 0x44));
      store(out + target_stride, _mm256_shuffle_ps(low01, low23, 0xEE));
      store(out + 2 * target_stride, _mm256_shuffle_ps(high01, high23, 0x44));
      store(out + 3 * target_stride, _mm256_shuffle_ps(high01, high23, 0xEE));
    }
  }
};

/// AVX2 with the dot products of AVX-VNNI.
struct AvxVnni : Avx2 {
  static constexpr const char* name = "avxvnni";

  using Tiles = TileList<Tile<ByteDot<AvxVnni>, 6, 2>, Tile<ByteDot<AvxVnni>, 4, 3>,
                         Tile<ByteDot<AvxVnni>, 8, 1>, Tile<ShortDot<AvxVnni>, 6, 2>,
                         Tile<ShortDot<AvxVnni>, 8, 1>>;
  using DepthwiseStacks = StackList<Stack<DataType::uint8, 4>>;

  static constexpr bool byte_dot_saturates = false;
  static constexpr float byte_dot_cost = 1;
  static constexpr float short_dot_cost = 1;

  TACHY_INLINE static Int dot_bytes(Int a, Int b, Int sum) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }

  TACHY_INLINE static Int dot_shorts(Int a, Int b, Int sum) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
};

}  // namespace tachy::cpu
