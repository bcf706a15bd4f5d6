// From a block of accumulators to the result's storage type, by the sequence of operations in
// docs/reference/precision.md. That is one pass, or with post-ops or a split activation several:
// the accumulators then first become floats in place.
#pragma once

#include "cpu/interface/kernel_set.hpp"
#include "cpu/kernels/coarse_activation.hpp"
#include "cpu/kernels/storage.hpp"
#include "cpu/simd/bundle.hpp"
#include "lowering/formulas.hpp"

namespace tachy::cpu {

template <class Simd>
class Requantize {
 public:
  static bool run(const AccumulatorBlock& block, const Requantization& to) {
    const bool is_bytes = to.is_integer && to.result.quantization.storage == DataType::uint8;
    const bool stores_bare =
        is_bytes && to.residual.data == nullptr && block.columns % Simd::width == 0;
    const bool is_bare =
        stores_bare && block.row_quantization == nullptr && to.activation == Activation::none;
    const bool is_split =
        Simd::splits_requantization && is_bytes && to.activation != Activation::none;
    if (to.post_op_count == 0 && !is_split) {
      is_bare ? store_bare<false>(block, to) : store_any<false>(block, to);
      return !is_bare && loses_nan(block, to);
    }
    is_bare ? scale_bare(block, to) : scale_in_place(block, to);
    const PostOpBlock floats{block.data,      block.stride,       block.data, block.stride,
                             block.first_row, block.first_column, block.rows, block.columns};
    for (int index = 0; index < to.post_op_count; ++index) {
      to.post_ops[index].run(to.post_ops[index], floats);
    }
    stores_bare ? store_bare<true>(block, to) : store_any<true>(block, to);
    return loses_nan(block, to);
  }

 private:
  using Float = typename Simd::Float;
  using Int = typename Simd::Int;
  using Bits = typename Simd::Bits;

  static constexpr int together = Fused<Simd>::bundle_size;
  static constexpr std::int64_t width = Simd::width;

  /// The constants of one vector of columns.
  struct Columns {
    Bits column_sums;
    Bits offsets;
    Float scales;
    Float bias;
    Float factors;
  };

  static Columns columns_at(const Requantization& to, std::int64_t column, std::int64_t lanes) {
    const auto load = [&](const void* values, float otherwise) {
      return values != nullptr ? Simd::load_up_to(static_cast<const float*>(values) + column, lanes)
                               : Simd::broadcast(otherwise);
    };
    const Bits column_sums = Simd::to_bits(load(to.column_sums, 0));
    return {column_sums, column_sums * static_cast<std::uint32_t>(to.zero_point),
            load(to.scales, 1), load(to.bias, 0), load(to.factors, 1)};
  }

  /// Integer sums make no NaN, so only the floats that join them are searched.
  static bool loses_nan(const AccumulatorBlock& block, const Requantization& to) {
    const DataType stored = to.result.quantization.storage;
    if (stored != DataType::uint8 && stored != DataType::int16) return false;
    NanLanes<Simd> nans;
    const auto search = [&](const StoredRows& matrix, std::int64_t corner) {
      with_storage<Simd>(matrix.quantization.storage, [&]<class From>(From) {
        if constexpr (!From::is_integer) {
          const auto* line = static_cast<const typename From::Element*>(matrix.data) + corner;
          for (std::int64_t row = 0; row < block.rows; ++row, line += matrix.stride) {
            for_each_vector<Simd>(block.columns, [&](std::int64_t at, std::int64_t lanes) {
              nans.add(From::load(line + at, lanes));
            });
          }
        }
      });
    };
    if (to.post_op_count != 0 || to.scales == nullptr) search({block.data, block.stride}, 0);
    if (to.residual.data != nullptr) {
      search(to.residual, block.first_row * to.residual.stride + block.first_column);
    }
    for (std::int64_t row = 0; block.row_quantization != nullptr && row < block.rows; ++row) {
      nans.add(Simd::broadcast(block.row_quantization[row].scale));
    }
    return nans.any();
  }

  /// `together` rows of one vector of columns. At the end of a block the last row stands in for
  /// missing ones, which is cheaper than a chain of dependent operations for each of a few.
  template <bool Whole>
  struct Group {
    static constexpr bool is_whole = Whole;

    std::int64_t first;
    std::int64_t rows;
    std::int64_t column;
    std::int64_t lanes;

    /// Calls `visit(r, pointer)` for each row of a matrix.
    template <class T, class Visit>
    TACHY_INLINE void for_each_row(T* corner, std::int64_t stride, Visit visit) const {
      T* row = corner + first * stride;
      TACHY_UNROLL for (int r = 0; r < together; ++r) {
        visit(r, row);
        walk(row, Whole ? stride : stride & (r + 1 - rows) >> 63);
      }
    }
  };

  /// An int32 accumulator, less the zero point's share.
  static Float corrected(Float acc, Bits offsets) {
    return __builtin_convertvector(__builtin_bit_cast(Int, Simd::to_bits(acc) - offsets), Float);
  }

  TACHY_INLINE static void scale(Float (&x)[together], const auto& group, const Columns& columns,
                                 bool integer, const RowQuantization* per_row) {
    if (per_row != nullptr) {
      group.for_each_row(per_row, 1, [&](int r, const RowQuantization* row) {
        const auto zero_point = static_cast<std::uint32_t>(row->zero_point);
        x[r] = corrected(x[r], columns.offsets + columns.column_sums * zero_point) * row->scale;
      });
    } else if (integer) {
      TACHY_UNROLL for (Float& sum : x) sum = corrected(sum, columns.offsets);
    }
    TACHY_UNROLL for (Float& sum : x) sum = Fused<Simd>::fma(sum, columns.scales, columns.bias);
  }

  template <PostOpKind Op>
  TACHY_INLINE static void apply(Float (&x)[together]) {
    Bundle<Fused<Simd>, together> floats;
    TACHY_UNROLL for (int r = 0; r < together; ++r) floats.parts[r] = x[r];
    floats = formula<Op>(floats, 0, 0);
    TACHY_UNROLL for (int r = 0; r < together; ++r) x[r] = floats.parts[r];
  }

  template <bool IsCoarse>
  TACHY_INLINE static void activate(Float (&x)[together], Activation activation) {
    if (activation == Activation::none) return;
    if (activation == Activation::relu) {
      TACHY_UNROLL for (Float& value : x) value = Simd::at_least(value, Float{});
    } else if (activation == Activation::hard_swish) {
      apply<PostOpKind::hard_swish>(x);
    } else if constexpr (IsCoarse) {
      apply_gate<Simd>(activation, x);
    } else {
      activation == Activation::silu ? apply<PostOpKind::silu>(x) : apply<PostOpKind::gelu>(x);
    }
  }

  /// Calls `visit(x, group)` on each group, scaled unless it is already.
  template <bool Scaled, bool IsCoarse = false, class Visit>
  static void for_each_group(const AccumulatorBlock block, const Requantization& to, Visit visit) {
    const bool integer = to.is_integer;
    const bool has_factors = to.factors != nullptr;
    const Activation activation = to.activation;
    for (std::int64_t at = 0; at < block.columns; at += width) {
      const std::int64_t lanes = block.columns - at;
      const Columns columns = Scaled ? Columns{} : columns_at(to, block.first_column + at, lanes);
      const auto run_group = [&](const auto group) __attribute__((always_inline)) {
        Float x[together];
        group.for_each_row(block.data + at, block.stride,
                           [&](int r, const float* acc) { x[r] = Simd::load(acc); });
        if constexpr (!Scaled) {
          scale(x, group, columns, integer, block.row_quantization);
          activate<IsCoarse>(x, activation);
          if (has_factors) {
            TACHY_UNROLL for (Float& value : x) value *= columns.factors;
          }
        }
        visit(x, group);
      };
      std::int64_t row = 0;
      for (; lanes >= width && row + together <= block.rows; row += together) {
        run_group(Group<true>{row, together, at, width});
      }
      for (; row < block.rows; row += together) {
        run_group(Group<false>{row, block.rows - row, at, lanes});
      }
    }
  }

  [[gnu::noinline, gnu::flatten]] static void scale_in_place(const AccumulatorBlock& block,
                                                             const Requantization& to) {
    float* const acc = block.data;
    const std::int64_t stride = block.stride;
    for_each_group<false>(block, to, [=](auto& x, const auto group) {
      group.for_each_row(acc + group.column, stride,
                         [&](int r, float* row) { Simd::store(row, x[r]); });
    });
  }

  /// A bare block has whole vectors of int32 that go to uint8, with no activation or residual. So
  /// little is done to each that the general loop's branches would cost more than the work. It
  /// calls `visit(x, acc, row, column)` on one vector, or on four side by side.
  template <bool Scaled, class Visit>
  static void for_each_bare(const AccumulatorBlock block, const Requantization& to, Visit visit) {
    const auto columns_from = [&]<int Vectors>(std::int64_t first) {
      Columns columns[Vectors]{};
      if constexpr (!Scaled) {
        TACHY_UNROLL for (int v = 0; v < Vectors; ++v) {
          columns[v] = columns_at(to, block.first_column + first + v * width, width);
        }
      }
      float* acc = block.data + first;
      for (std::int64_t row = 0; row < block.rows; ++row, acc += block.stride) {
        Float x[Vectors];
        TACHY_UNROLL for (int v = 0; v < Vectors; ++v) {
          x[v] = Simd::load(acc + v * width);
          if constexpr (!Scaled) {
            x[v] = Fused<Simd>::fma(corrected(x[v], columns[v].offsets), columns[v].scales,
                                    columns[v].bias);
          }
        }
        visit(x, acc, row, first);
      }
    };
    std::int64_t at = 0;
    for (; at + 4 * width <= block.columns; at += 4 * width)
      columns_from.template operator()<4>(at);
    for (; at < block.columns; at += width) columns_from.template operator()<1>(at);
  }

  [[gnu::noinline, gnu::flatten]] static void scale_bare(const AccumulatorBlock& block,
                                                         const Requantization& to) {
    for_each_bare<false>(block, to, [](const auto& x, float* acc, std::int64_t, std::int64_t) {
      TACHY_UNROLL for (const Float& value : x) {
        Simd::store(acc, value);
        acc += width;
      }
    });
  }

  template <bool Scaled>
  [[gnu::noinline, gnu::flatten]] static void store_bare(const AccumulatorBlock& block,
                                                         const Requantization& to) {
    const typename Storage<Simd, DataType::uint8>::Quantizer quantizer(to.result.quantization,
                                                                       to.low, to.high);
    const std::int64_t stride = to.result.stride;
    auto* const corner =
        static_cast<std::uint8_t*>(to.result.data) + block.first_row * stride + block.first_column;
    for_each_bare<Scaled>(block, to, [&](const auto& x, float*, std::int64_t row, std::int64_t at) {
      if constexpr (sizeof x == sizeof(Float)) {
        quantizer.store(corner + row * stride + at, width, x[0]);
      } else {
        store_as(corner + row * stride + at, quantizer.pack(x));
      }
    });
  }

  template <bool Scaled>
  static void store_any(const AccumulatorBlock& block, const Requantization& to) {
    with_storage<Simd>(to.result.quantization.storage,
                       [&]<class To>(To) { store<To, Scaled>(block, to); });
  }

  template <class To, bool Scaled>
  [[gnu::noinline, gnu::flatten]] static void store(const AccumulatorBlock& block,
                                                    const Requantization& to) {
    const typename To::Quantizer quantizer(to.result.quantization, to.low, to.high);
    const std::int64_t stride = to.result.stride;
    auto* const corner = static_cast<typename To::Element*>(to.result.data) +
                         block.first_row * stride + block.first_column;
    const StoredRows residual = to.residual;
    const std::int64_t residual_corner = block.first_row * residual.stride + block.first_column;
    const bool is_bounded = to.low != -__builtin_inff() || to.high != __builtin_inff();

    for_each_group<Scaled, takes_coarse_activations<Simd, To>>(
        block, to, [&](auto& x, const auto group) {
          if (residual.data != nullptr) {
            with_storage<Simd>(residual.quantization.storage, [&]<class From>(From) {
              const auto* source = static_cast<const typename From::Element*>(residual.data);
              group.for_each_row(source + residual_corner + group.column, residual.stride,
                                 [&](int r, const auto* row) {
                                   x[r] =
                                       From::add_to(x[r], row, group.lanes, residual.quantization);
                                 });
            });
          }
          if constexpr (To::is_bytes && together == 4 && decltype(group)::is_whole) {
            const auto bytes = quantizer.pack(x);
            auto* row = corner + group.first * stride + group.column;
            [&]<int... Row>(std::integer_sequence<int, Row...>) {
              ((To::template store_packed<Row, 1>(row, bytes), walk(row, stride)), ...);
            }(std::make_integer_sequence<int, together>());
            return;
          }
          if (is_bounded) {
            TACHY_UNROLL for (Float& value : x) value = quantizer.bounded(value);
          }
          group.for_each_row(corner + group.column, stride, [&](int r, auto* row) {
            quantizer.store_unbounded(row, group.lanes, x[r]);
          });
        });
  }
};

}  // namespace tachy::cpu
