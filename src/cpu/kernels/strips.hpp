// Rows for a matrix unit, which loads 16 of them from one address and a stride. Where a tap's
// pointers are evenly spaced, as they are away from the padding, it reads them in place. The others
// are copied, once for all the panels.
#pragma once

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

template <class Simd>
class Strips {
 public:
  static void find(const CodedProduct& product, std::byte* copies, std::int64_t stride) {
    const std::int64_t bytes = product.steps * step_bytes;
    for (std::int64_t row = 0; row < product.row_count; row += matrix_size) {
      const Square square{product.rows + row, smaller(product.row_count - row, matrix_size), bytes,
                          copies + row * stride, stride};
      Strip* const strips = product.strips + row / matrix_size * product.taps;
      if (product.steps % matrix_size == 0) {
        find_each_tap(square, product, strips);
        continue;
      }
      *strips = {square.copy, stride};
      if (bytes <= 16) {
        join_taps<16>(square, product);
      } else if (bytes <= 32) {
        join_taps<32>(square, product);
      } else {
        join_taps<square_bytes>(square, product);
      }
    }
  }

 private:
  struct Square {
    const std::byte* const* rows;
    std::int64_t count;
    std::int64_t bytes;  ///< Of a tap.
    std::byte* copy;
    std::int64_t stride;

    TACHY_INLINE void next_tap(const CodedProduct& product) {
      rows += product.table_stride;
      copy += bytes;
    }
  };

  TACHY_INLINE static void find_each_tap(Square square, const CodedProduct& product,
                                         Strip* strips) {
    for (std::int64_t tap = 0; tap < product.taps; ++tap, square.next_tap(product)) {
      if (square.count == matrix_size && are_evenly_spaced(square.rows)) {
        strips[tap] = {square.rows[0], distance(square.rows[0], square.rows[1])};
      } else {
        strips[tap] = {square.copy, square.stride};
        copy_tap<square_bytes>(square);
      }
    }
  }

  template <int Piece>
  TACHY_INLINE static void join_taps(Square square, const CodedProduct& product) {
    for (std::int64_t tap = 0; tap < product.taps; ++tap, square.next_tap(product)) {
      copy_tap<Piece>(square);
    }
  }

  /// The last piece spills over the next tap's place, or into the spare end of the row.
  template <int Piece>
  TACHY_INLINE static void copy_tap(const Square square) {
    using Vector = typename VectorOf<std::uint8_t, Piece>::Type;
    const std::int64_t whole = square.bytes / Piece * Piece;
    std::byte* target = square.copy;
    for (std::int64_t row = 0; row < square.count; ++row, target += square.stride) {
      const std::byte* const source = square.rows[row];
      for (std::int64_t at = 0; at < whole; at += Piece) {
        store_as(target + at, load_as<Vector>(source + at));
      }
      if (whole != square.bytes) {
        store_as(target + whole,
                 Simd::template load_some<Vector>(source + whole, square.bytes - whole));
      }
    }
  }

  /// They may point into different arrays.
  TACHY_INLINE static std::int64_t distance(const std::byte* from, const std::byte* to) {
    return reinterpret_cast<std::intptr_t>(to) - reinterpret_cast<std::intptr_t>(from);
  }

  TACHY_INLINE static bool are_evenly_spaced(const std::byte* const* rows) {
    const std::int64_t step = distance(rows[0], rows[1]);
    std::int64_t differences = 0;
    TACHY_UNROLL for (int row = 2; row < matrix_size; ++row) {
      differences |= distance(rows[row - 1], rows[row]) ^ step;
    }
    return differences == 0;
  }
};

}  // namespace tachy::cpu
