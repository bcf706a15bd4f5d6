// Softmax and layer normalisation along contiguous rows. Both may work in place.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "cpu/kernels/math.hpp"

namespace tachy::cpu {

template <class Simd>
class Normalize {
 public:
  static void softmax(const RowBlock& block) {
    const std::int64_t columns = block.columns;
    const Float lowest = Simd::broadcast(-__builtin_inff());
    for_each_group(block, [&](const Group& group) {
      Float peaks[group_rows];
      for (std::int64_t row = 0; row < group.rows; ++row) {
        const float* source = group.source(row);
        peaks[row] = reduce(columns, lowest, maximum, [&](std::int64_t at, std::int64_t count) {
          return Simd::load_up_to(source + at, count);
        });
      }
      Float scales[group_rows];
      for (std::int64_t row = 0; row < group.rows; ++row) {
        const float* source = group.source(row);
        float* target = group.target(row);
        scales[row] = 1 / reduce(columns, Float{}, sum, [&](std::int64_t at, std::int64_t count) {
                        const Float below = Simd::load_up_to(source + at, count) - peaks[row];
                        const Float power = Math<Simd>::exp2(below * Math<Simd>::log2_e);
                        Simd::store_up_to(target + at, power, count);
                        return power;
                      });
      }
      for (std::int64_t row = 0; row < group.rows; ++row) {
        float* target = group.target(row);
        for_each_vector(columns, [&](std::int64_t at, std::int64_t count) {
          Simd::store_up_to(target + at, Simd::load_up_to(target + at, count) * scales[row], count);
        });
      }
    });
  }

  // The variance is taken around the mean in a second pass: the one-pass formula cancels badly.
  static void layer_norm(const RowBlock& block, const float* scale, const float* shift,
                         float epsilon) {
    const std::int64_t columns = block.columns;
    const auto length = static_cast<float>(columns);
    for_each_group(block, [&](const Group& group) {
      Float means[group_rows];
      for (std::int64_t row = 0; row < group.rows; ++row) {
        const float* source = group.source(row);
        const auto value = [&](std::int64_t at, std::int64_t count) {
          return Simd::load_up_to(source + at, count);
        };
        means[row] = reduce(columns, Float{}, sum, value) / length;
      }
      Float factors[group_rows];
      for (std::int64_t row = 0; row < group.rows; ++row) {
        const float* source = group.source(row);
        const auto square = [&](std::int64_t at, std::int64_t count) {
          const Float deviation = Simd::load_up_to(source + at, count) - means[row];
          return deviation * deviation;
        };
        factors[row] = 1 / Simd::sqrt(reduce(columns, Float{}, sum, square) / length + epsilon);
      }
      for (std::int64_t row = 0; row < group.rows; ++row) {
        const float* source = group.source(row);
        float* target = group.target(row);
        for_each_vector(columns, [&](std::int64_t at, std::int64_t count) {
          const Float unit = (Simd::load_up_to(source + at, count) - means[row]) * factors[row];
          const Float offset = shift != nullptr ? Simd::load_up_to(shift + at, count) : Float{};
          Simd::store_up_to(target + at,
                            Simd::fma(unit, Simd::load_up_to(scale + at, count), offset), count);
        });
      }
    });
  }

 private:
  using Float = typename Simd::Float;

  static constexpr std::int64_t width = Simd::width;

  // Each pass ends in a long chain across lanes. Taking a few rows through one pass before the next
  // lets those chains overlap.
  static constexpr std::int64_t group_rows = 4;

  static constexpr auto sum = [](Float a, Float b) { return a + b; };
  static constexpr auto maximum = [](Float a, Float b) { return Simd::at_least(a, b); };

  struct Group : RowBlock {
    [[nodiscard]] const float* source(std::int64_t row) const {
      return RowBlock::source + row * source_stride;
    }
    [[nodiscard]] float* target(std::int64_t row) const {
      return RowBlock::target + row * target_stride;
    }
  };

  template <class Visit>
  TACHY_INLINE static void for_each_group(const RowBlock& block, Visit visit) {
    const Group all{block};
    for (std::int64_t row = 0; row < all.rows; row += group_rows) {
      visit(Group{{all.source(row), all.source_stride, all.target(row), all.target_stride,
                   smaller(group_rows, all.rows - row), all.columns}});
    }
  }

  template <class Visit>
  TACHY_INLINE static void for_each_vector(std::int64_t columns, Visit visit) {
    std::int64_t at = 0;
    for (; at + width <= columns; at += width) visit(at, width);
    if (at < columns) visit(at, columns - at);
  }

  /// Combines `term(at, count)` over a row, in two chains, and gives the result in every lane.
  template <class Combine, class Term>
  TACHY_INLINE static Float reduce(std::int64_t columns, Float identity, Combine combine,
                                   Term term) {
    Float even = identity;
    Float odd = identity;
    std::int64_t at = 0;
    for (; at + 2 * width <= columns; at += 2 * width) {
      even = combine(even, term(at, width));
      odd = combine(odd, term(at + width, width));
    }
    if (at + width <= columns) {
      even = combine(even, term(at, width));
      at += width;
    }
    if (const auto rest = static_cast<int>(columns - at); rest != 0) {
      odd = combine(odd, Simd::keep_first(term(at, rest), rest, identity));
    }
    return Simd::across(combine(even, odd), combine);
  }
};

}  // namespace tachy::cpu
