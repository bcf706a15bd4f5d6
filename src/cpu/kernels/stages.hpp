// Element-wise operations on a block of a matrix. Chains of them are both the tail of an epilogue
// and the whole of a stand-alone element-wise layer.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "cpu/kernels/math.hpp"

namespace tachy::cpu {

template <class Simd>
class Stages {
 public:
  static StageFunction find(StageOp op) { return find_from<StageOp::add>(op); }

 private:
  using Float = typename Simd::Float;
  using M = Math<Simd>;

  static constexpr StageOp last_binary = StageOp::prelu;
  static constexpr StageOp last = StageOp::reciprocal;

  template <StageOp Op>
  static StageFunction find_from(StageOp op) {
    if constexpr (Op != last) {
      if (op != Op) return find_from<static_cast<StageOp>(static_cast<int>(Op) + 1)>(op);
    }
    return run<Op>;
  }

  template <StageOp Op>
  TACHY_INLINE static Float binary(Float x, Float y) {
    using enum StageOp;
    if constexpr (Op == add) return x + y;
    if constexpr (Op == subtract) return x - y;
    if constexpr (Op == subtract_from) return y - x;
    if constexpr (Op == multiply) return x * y;
    if constexpr (Op == divide) return x / y;
    if constexpr (Op == divide_into) return y / x;
    // A NaN on either side is the result.
    if constexpr (Op == maximum) return x >= y ? x : (y > x ? y : x + y);
    if constexpr (Op == minimum) return x <= y ? x : (y < x ? y : x + y);
    if constexpr (Op == prelu) return x < Float{} ? x * y : x;
  }

  template <StageOp Op>
  TACHY_INLINE static Float unary(Float x, Float alpha, Float beta) {
    using enum StageOp;
    const Float one = Simd::broadcast(1);
    const Float half = Simd::broadcast(0.5F);
    if constexpr (Op == clamp) return Simd::clamp(x, alpha, beta);
    if constexpr (Op == scale_shift) return Simd::fma(x, alpha, beta);
    if constexpr (Op == leaky_relu) return x < Float{} ? x * alpha : x;
    if constexpr (Op == hard_sigmoid) return Simd::clamp(Simd::fma(x, alpha, beta), Float{}, one);
    if constexpr (Op == hard_swish) return x * unary<hard_sigmoid>(x, one / 6, half);
    if constexpr (Op == sigmoid) return M::logistic(one, x);
    if constexpr (Op == silu) return M::logistic(x, x);
    if constexpr (Op == gelu) return x * Simd::fma(M::erf(x * 0.707106781F), half, half);
    if constexpr (Op == gelu_tanh) {
      // (1 + tanh u) / 2 is the sigmoid of 2u, with u = sqrt(2 / pi) (x + 0.044715 x^3).
      return M::logistic(x, x * Simd::fma(x * x, one * 0.0713548163F, one * 1.59576912F));
    }
    if constexpr (Op == erf) return M::erf(x);
    if constexpr (Op == tanh) return M::tanh(x);
    if constexpr (Op == exp) return M::exp(x);
    if constexpr (Op == sqrt) return Simd::sqrt(x);
    if constexpr (Op == square) return x * x;
    if constexpr (Op == absolute) return M::absolute(x);
    if constexpr (Op == reciprocal) return one / x;
  }

  /// `apply(x, row, column, count)` gives the results for up to `count` values.
  template <class Apply>
  TACHY_INLINE static void for_each_vector(const StageBlock block, Apply apply) {
    constexpr int width = Simd::width;
    const std::int64_t whole = block.columns / width * width;
    const auto rest = static_cast<int>(block.columns - whole);
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const float* source = block.source + row * block.source_stride;
      float* target = block.target + row * block.target_stride;
      for (std::int64_t column = 0; column < whole; column += width) {
        Simd::store(target + column, apply(Simd::load(source + column), row, column, width));
      }
      if (rest != 0) {
        const Float x = Simd::load_part(source + whole, rest);
        Simd::store_part(target + whole, apply(x, row, whole, rest), rest);
      }
    }
  }

  template <StageOp Op>
  static void run(const Stage& stage, const StageBlock& block) {
    using Index = std::int64_t;
    if constexpr (Op > last_binary) {
      const Float alpha = Simd::broadcast(stage.alpha);
      const Float beta = Simd::broadcast(stage.beta);
      for_each_vector(block, [=](Float x, Index, Index, int) { return unary<Op>(x, alpha, beta); });
    } else {
      const Index stride = stage.row_stride;
      const float* operand =
          stage.operand + block.first_row * stride + block.first_column * stage.column_stride;
      if (stage.column_stride == 0) {
        for_each_vector(block, [=](Float x, Index row, Index, int) {
          return binary<Op>(x, Simd::broadcast(operand[row * stride]));
        });
      } else {
        for_each_vector(block, [=](Float x, Index row, Index column, int count) {
          return binary<Op>(x, Simd::load_up_to(operand + row * stride + column, count));
        });
      }
    }
  }
};

}  // namespace tachy::cpu
