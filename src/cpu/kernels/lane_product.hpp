// A convolution whose groups are narrower than a vector, with several groups side by side in one.
//
// With `Size` channels a group, lane l of the input counts towards the outputs l ^ k for each
// k < Size. There is a sum for each k, so the product loop moves nothing between lanes and wastes
// none; the sums meet once, at the end. A panel is [tap][k][lane], for one vector of channels.
#pragma once

#include <utility>

#include "cpu/kernels/epilogue.hpp"

namespace tachy::cpu {

template <class Simd, int Size>
class LaneProduct {
 public:
  /// As many as leave a register for the input and for each weight.
  static constexpr int rows =
      static_cast<int>(smaller(8, ((Simd::width < 16 ? 16 : 32) - 1) / Size - 1));

  static void run(const PanelProduct& product, const Destination& to) {
    std::int64_t row = 0;
    if (product.columns == width) {
      for (; row + rows <= product.row_count; row += rows) run_tile<rows>(product, to, row, width);
    }
    for (; row < product.row_count; ++row) run_tile<1>(product, to, row, product.columns);
    run_stages(to, product.first_row, product.row_count, product.first_column, product.columns);
  }

 private:
  using Float = typename Simd::Float;

  static constexpr int width = Simd::width;

  template <int Rows>
  TACHY_INLINE static void run_tile(const PanelProduct& product, const Destination& to,
                                    std::int64_t row, std::int64_t lanes) {
    Float sums[Rows][Size];
    TACHY_UNROLL for (int r = 0; r < Rows; ++r) {
      TACHY_UNROLL for (int k = 0; k < Size; ++k) sums[r][k] = Float{};
    }
    const float* panel = product.panel;
    const float* const* table = product.rows + row;
    for (std::int64_t tap = product.taps; tap > 0; --tap, table += product.row_count) {
      Float weights[Size];
      TACHY_UNROLL for (int k = 0; k < Size; ++k, panel += width) weights[k] = Simd::load(panel);
      TACHY_UNROLL for (int r = 0; r < Rows; ++r) {
        const Float x = Simd::load_up_to(table[r] + product.offset, lanes);
        TACHY_UNROLL for (int k = 0; k < Size; ++k) {
          sums[r][k] = Simd::multiply_accumulate(x, weights[k], sums[r][k]);
        }
      }
    }
    const Float bias = load_bias<Simd>(to, product.first_column, lanes);
    Float results[Rows][1];
    TACHY_UNROLL for (int r = 0; r < Rows; ++r) results[r][0] = gathered<0, Size>(sums[r]) + bias;
    store_tile<Simd>(to, product.first_row + row, Rows, product.first_column, lanes, results);
  }

  /// The total of `Count` sums from `First` on, each moved to the lanes that it counts towards.
  template <int First, int Count>
  TACHY_INLINE static Float gathered(const Float (&sums)[Size]) {
    if constexpr (Count == 1) {
      return sums[First];
    } else {
      constexpr int half = Count / 2;
      return gathered<First, half>(sums) +
             exchanged<half>(gathered<First + half, half>(sums),
                             std::make_integer_sequence<int, width>());
    }
  }

  template <int Distance, int... Lanes>
  TACHY_INLINE static Float exchanged(Float x, std::integer_sequence<int, Lanes...> /*lanes*/) {
    return __builtin_shufflevector(x, x, (Lanes ^ Distance)...);
  }
};

}  // namespace tachy::cpu
