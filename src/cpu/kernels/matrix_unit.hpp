// The product on bytes for a matrix unit, which multiplies squares of 16 rows, steps and columns.
// It reads the same panels as the vector kernels, and rows by strips. Sums become codes right after
// their products: doing so during the next ones is no faster.
#pragma once

#include <type_traits>

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/kernels/plain_store.hpp"
#include "cpu/kernels/prefetch.hpp"
#include "cpu/kernels/strips.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

/// Two squares of rows meet `Across` squares of weights.
template <class Simd, int Across>
class MatrixTiles {
 public:
  static void run(const CodedProduct& product) {
    Unit::configure();
    const Depth depth(product);
    const std::int64_t rounds =
        (product.row_count + rows - 1) / rows * depth.strips * depth.squares;
    const std::int64_t fetches = (product.ahead_bytes / square_bytes + rounds - 1) / rounds;
    Prefetch ahead(product.ahead, square_bytes);
    for (std::int64_t row = 0; row < product.row_count; row += rows) {
      multiply(product, depth, row, ahead, fetches);
      store_sums(product.sums + (product.to == nullptr ? row * columns : 0));
      if (product.to != nullptr) store_codes(product, row);
    }
  }

  static std::int64_t peak(const std::byte* operands, std::int64_t rounds) {
    static_assert(matrix_size * step_weights <= peak_operand_bytes);
    Unit::configure();
    const Strip strip{operands, square_bytes};
    for (std::int64_t round = 0; round < rounds; ++round) accumulate<2>(strip, strip, 0, operands);
    return rounds * rows * columns * square_bytes;
  }

  static constexpr int rows = 2 * matrix_size;
  static constexpr int columns = Across * matrix_size;
  static constexpr CodedProductKernel kernel{.arithmetic = Arithmetic::bytes,
                                             .rows = rows,
                                             .columns = columns,
                                             .run = run,
                                             .peak = peak,
                                             .find_strips = Strips<Simd>::find};

 private:
  using Unit = typename Simd::Matrix;
  using Int = typename Simd::Int;

  static constexpr std::int64_t step_weights = Across * square_bytes;
  static_assert(Simd::width == matrix_size);

  // The tiles' numbers. Sums take 0 to 3, row by row.
  static constexpr int row_tiles = 4;
  static constexpr int weight_tiles = 6;

  struct Depth {
    TACHY_INLINE explicit Depth(const CodedProduct& product)
        : strips(product.steps % matrix_size == 0 ? product.taps : 1),
          squares((product.taps * product.steps + matrix_size - 1) / matrix_size / strips) {}

    std::int64_t strips;
    std::int64_t squares;  ///< Of each.
  };

  template <int Down, class Visit>
  TACHY_INLINE static void for_each_square(Visit visit) {
    visit.template operator()<0, 0>();
    if constexpr (Across == 2) visit.template operator()<0, 1>();
    if constexpr (Down == 2) visit.template operator()<1, 0>();
    if constexpr (Down == 2 && Across == 2) visit.template operator()<1, 1>();
  }

  /// A tile is loaded just before its first use, since it cannot be while a multiply reads it.
  template <int Down>
  TACHY_INLINE static void accumulate(Strip upper, Strip lower, std::int64_t at,
                                      const std::byte* weights) {
    for_each_square<Down>([=]<int Y, int X> {
      const Strip strip = Y == 0 ? upper : lower;
      if (X == 0) Unit::template load<row_tiles + Y>(strip.data + at, strip.stride);
      if (Y == 0) Unit::template load<weight_tiles + X>(weights + X * square_bytes, step_weights);
      Unit::template multiply<2 * Y + X, row_tiles + Y, weight_tiles + X>();
    });
  }

  /// Leaves the sums in their tiles.
  TACHY_INLINE static void multiply(const CodedProduct& product, Depth depth, std::int64_t row,
                                    Prefetch& ahead, std::int64_t fetches) {
    for_each_square<2>([]<int Y, int X> { Unit::template clear<2 * Y + X>(); });
    const bool is_tall = product.row_count - row > matrix_size;
    const Strip* upper = product.strips + row / matrix_size * product.taps;
    const Strip* lower = upper + (is_tall ? product.taps : 0);
    const std::byte* weights = product.panel;
    for (std::int64_t strip = 0; strip < depth.strips; ++strip) {
      for (std::int64_t at = 0; at < depth.squares * square_bytes; at += square_bytes) {
        if (is_tall) {
          accumulate<2>(upper[strip], lower[strip], at, weights);
        } else {
          accumulate<1>(upper[strip], lower[strip], at, weights);
        }
        weights += matrix_size * step_weights;
        for (std::int64_t line = 0; line < fetches; ++line) ahead.advance();
      }
    }
  }

  TACHY_INLINE static void store_sums(float* sums) {
    for_each_square<2>([=]<int Y, int X> {
      constexpr int corner = (Y * columns + X) * matrix_size;
      Unit::template store<2 * Y + X>(sums + corner, step_weights);
    });
  }

  TACHY_INLINE static void store_codes(const CodedProduct& product, std::int64_t first) {
    constexpr int together = 4;
    const PlainStore<Simd, DataType::uint8> codes(*product.to);
    Int start[Across];
    TACHY_UNROLL for (int v = 0; v < Across; ++v) {
      start[v] = codes.start(product.first_column + std::int64_t{v} * matrix_size);
    }
    const float* sums = product.sums;
    const std::int64_t end = smaller(first + rows, product.row_count);
    for (std::int64_t row = first; row < end; row += together) {
      Int group[together][Across];
      TACHY_UNROLL for (auto& line : group) {
        TACHY_UNROLL for (int v = 0; v < Across; ++v, sums += matrix_size) {
          line[v] = Simd::wrapping_add(start[v], load_as<Int>(sums));
        }
      }
      codes.store(group, product.first_row + row, product.first_column, end - row);
    }
  }
};

template <class Simd>
struct MatrixUnitOf {
  static constexpr CodedProductKernel products[]{MatrixTiles<Simd, 2>::kernel,
                                                 MatrixTiles<Simd, 1>::kernel};
  static constexpr MatrixKernels kernels{Simd::name, products, std::extent_v<decltype(products)>};
};

}  // namespace tachy::cpu
