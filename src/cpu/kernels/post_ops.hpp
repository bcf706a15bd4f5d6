// Element-wise operations on a block of a matrix. Chains of them are both the tail of an epilogue
// and the whole of a stand-alone element-wise layer.
#pragma once

#include "base/exact_math.hpp"
#include "cpu/interface/kernel_set.hpp"
#include "cpu/kernels/storage.hpp"
#include "cpu/simd/bundle.hpp"
#include "lowering/formulas.hpp"

namespace tachy::cpu {

template <class Simd>
class PostOps {
 public:
  static PostOpKernel find(PostOpKind op) { return find_from<PostOpKind::add>(op); }

 private:
  using Float = typename Simd::Float;

  static constexpr std::int64_t width = Simd::width;
  static constexpr int together = Simd::post_op_bundle_size;
  static constexpr PostOpKind last_binary = PostOpKind::prelu;
  static constexpr PostOpKind last = PostOpKind::nearest_bfloat;

  template <PostOpKind Op>
  static PostOpKernel find_from(PostOpKind op) {
    if constexpr (Op != last) {
      if (op != Op) return find_from<static_cast<PostOpKind>(static_cast<int>(Op) + 1)>(op);
    }
    if constexpr (Op <= last_binary) {
      return [](const BoundPostOp& post_op, const PostOpBlock& block) {
        join_rows(run_binary<Op>, post_op, block, true);
      };
    } else {
      return [](const BoundPostOp& post_op, const PostOpBlock& block) {
        join_rows(run_unary<Op>, post_op, block, false);
      };
    }
  }

  /// Short rows that lie end to end run as fewer long ones. A part of a vector wastes lanes, and
  /// its load must wait for the overlapping store of the row before.
  [[gnu::noinline]] static void join_rows(PostOpKernel run, const BoundPostOp& post_op,
                                          const PostOpBlock& block, bool has_operand) {
    constexpr std::int64_t most_columns = 3 * width;
    const std::int64_t columns = block.columns;
    const bool repeats = has_operand && post_op.row_stride == 0 && post_op.column_stride == 1;
    const bool is_dense = !has_operand || post_op.row_stride == columns * post_op.column_stride;
    if (columns % width == 0 || columns > most_columns || block.source_stride != columns ||
        block.target_stride != columns || block.rows < 2 * width || !(repeats || is_dense)) {
      run(post_op, block);
      return;
    }
    BoundPostOp joined = post_op;
    if (has_operand) {
      joined.operand +=
          block.first_row * post_op.row_stride + block.first_column * post_op.column_stride;
    }
    if (!repeats) {
      run(joined, {block.source, 0, block.target, 0, 0, 0, 1, block.rows * columns});
      return;
    }
    // So many rows always fill whole vectors.
    const std::int64_t period = width * columns;
    float repeated[width * most_columns];
    for_each_vector<Simd>(columns, [&](std::int64_t at, std::int64_t lanes) {
      const Float values = Simd::load_up_to(joined.operand + at, lanes);
      for (std::int64_t row = 0; row < period; row += columns) {
        Simd::store_up_to(repeated + row + at, values, lanes);
      }
    });
    joined.operand = repeated;
    const std::int64_t done = block.rows / width * period;
    run(joined, {block.source, period, block.target, period, 0, 0, block.rows / width, period});
    run(joined,
        {block.source + done, 0, block.target + done, 0, 0, 0, 1, block.rows * columns - done});
  }

  /// `y`, unless `x` is a NaN.
  TACHY_INLINE static Float keep_nan(Float x, Float y) {
    return x >= Simd::broadcast(-__builtin_inff()) ? y : x;
  }

  template <PostOpKind Op>
  TACHY_INLINE static Float binary(Float x, Float y) {
    using enum PostOpKind;
    if constexpr (Op == add) return x + y;
    if constexpr (Op == subtract) return x - y;
    if constexpr (Op == subtract_from) return y - x;
    if constexpr (Op == multiply) return x * y;
    if constexpr (Op == divide) return x / y;
    if constexpr (Op == divide_into) return y / x;
    // A NaN on either side is the result.
    if constexpr (Op == maximum) return x >= y ? x : keep_nan(x, y);
    if constexpr (Op == minimum) return x <= y ? x : keep_nan(x, y);
    if constexpr (Op == prelu) return x < Float{} ? x * y : x;
  }

  /// `results`, with those of the rare angles that are too wide worked out again, one by one.
  template <class Floats>
  TACHY_INLINE static Floats of_any_angle(const Floats& x, Floats results,
                                          double (*function)(double)) {
    constexpr float limit = Math<Floats>::widest_angle;
    const auto larger_of = [](Float a, Float b) { return Simd::at_least(a, b); };
    const Floats sizes = Math<Floats>::absolute(x);
    Float widest{};
    TACHY_UNROLL for (const Float& size : sizes.parts) widest = larger_of(widest, size);
    if (Simd::across(widest, larger_of)[0] <= limit) [[likely]]
      return results;
    const auto redo = [&](Float angles, Float found) {
      for (int lane = 0; lane < width; ++lane) {
        if (__builtin_fabsf(angles[lane]) > limit) {
          found[lane] = static_cast<float>(function(angles[lane]));
        }
      }
      return found;
    };
    return Floats::map(redo, x, results);
  }

  template <PostOpKind Op, class Floats>
  TACHY_INLINE static Floats unary(const Floats& x, float alpha, float beta) {
    using M = Math<Floats>;
    if constexpr (has_formula<Op>) return formula<Op>(x, alpha, beta);
    if constexpr (Op == PostOpKind::sin) return of_any_angle(x, M::sine(x, 0), exact::sin);
    if constexpr (Op == PostOpKind::cos) return of_any_angle(x, M::sine(x, 0.5F), exact::cos);
    if constexpr (Op == PostOpKind::nearest_byte) return nearest<DataType::uint8>(x, alpha, beta);
    if constexpr (Op == PostOpKind::nearest_short) return nearest<DataType::int16>(x, alpha, 0);
    if constexpr (Op == PostOpKind::nearest_half) {
      return Floats::map([](Float v) { return Simd::widen_halves(Simd::narrow_to_halves(v)); }, x);
    }
    if constexpr (Op == PostOpKind::nearest_bfloat) {
      return Floats::map([](Float v) { return Simd::widen_bfloats(Simd::narrow_to_bfloats(v)); },
                         x);
    }
  }

  template <DataType Type, class Floats>
  TACHY_INLINE static Floats nearest(const Floats& x, float scale, float zero_point) {
    const typename Storage<Simd, Type>::Quantizer quantizer(
        {Type, scale, static_cast<std::int32_t>(zero_point)});
    // A NaN stays one, so that storing it as an integer is reported.
    return Floats::map(
        [&](Float v) { return v <= __builtin_inff() ? quantizer.steps(v) * scale : v; }, x);
  }

  template <PostOpKind Op>
  [[gnu::noinline, gnu::flatten]] static void run_unary(const BoundPostOp& post_op,
                                                        const PostOpBlock& arguments) {
    const PostOpBlock block = arguments;
    const float alpha = post_op.alpha;
    const float beta = post_op.beta;
    // `Count` vectors of up to `lanes` values from one place on, a fixed step apart.
    const auto apply = [&]<int Count>(std::int64_t top, std::int64_t left, std::int64_t lanes,
                                      std::int64_t source_step, std::int64_t target_step) {
      const float* source = block.source + top * block.source_stride + left;
      float* target = block.target + top * block.target_stride + left;
      const auto x = Bundle<Simd, Count>::of(
          [&](int index) { return Simd::load_up_to(source + index * source_step, lanes); });
      const auto y = unary<Op>(x, alpha, beta);
      TACHY_UNROLL for (int index = 0; index < Count; ++index) {
        Simd::store_up_to(target + index * target_step, y.parts[index], lanes);
      }
    };

    // Blocks are often only two vectors wide, so bundles go down the rows while there are enough.
    std::int64_t row = 0;
    for (; row + together <= block.rows; row += together) {
      const auto down = [&](std::int64_t column, std::int64_t lanes) {
        apply.template operator()<together>(row, column, lanes, block.source_stride,
                                            block.target_stride);
      };
      for_each_vector<Simd>(block.columns, down);
    }
    for (; row < block.rows; ++row) {
      std::int64_t column = 0;
      for (; column + together * width <= block.columns; column += together * width) {
        apply.template operator()<together>(row, column, width, width, width);
      }
      for (; column < block.columns; column += width) {
        apply.template operator()<1>(row, column, block.columns - column, 0, 0);
      }
    }
  }

  template <PostOpKind Op>
  [[gnu::noinline, gnu::flatten]] static void run_binary(const BoundPostOp& post_op,
                                                         const PostOpBlock& arguments) {
    const PostOpBlock block = arguments;
    const std::int64_t stride = post_op.row_stride;
    const float* operand =
        post_op.operand + block.first_row * stride + block.first_column * post_op.column_stride;
    const auto combine = [&](auto operand_at) {
      const auto apply = [&](std::int64_t row, std::int64_t at, std::int64_t lanes) {
        const Float x = Simd::load_up_to(block.source + row * block.source_stride + at, lanes);
        Simd::store_up_to(block.target + row * block.target_stride + at,
                          binary<Op>(x, operand_at(operand + row * stride, at, lanes)), lanes);
      };
      // The inner loop should be the long one.
      if (block.columns <= 4 * width) {
        for_each_vector<Simd>(block.columns, [&](std::int64_t at, std::int64_t lanes) {
          for (std::int64_t row = 0; row < block.rows; ++row) apply(row, at, lanes);
        });
        return;
      }
      for (std::int64_t row = 0; row < block.rows; ++row) {
        for_each_vector<Simd>(block.columns,
                              [&](std::int64_t at, std::int64_t lanes) { apply(row, at, lanes); });
      }
    };
    if (post_op.column_stride == 0) {
      combine([](const float* line, std::int64_t, std::int64_t) { return Simd::broadcast(*line); });
    } else {
      combine([](const float* line, std::int64_t at, std::int64_t lanes) {
        return Simd::load_up_to(line + at, lanes);
      });
    }
  }
};

}  // namespace tachy::cpu
