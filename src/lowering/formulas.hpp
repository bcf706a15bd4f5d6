// The unary stages, spelled once for every back end, so that integer layers have the same bits on
// all.
#pragma once

#include "lowering/math.hpp"
#include "lowering/stage_op.hpp"

namespace tachy {

/// The other stages need an operand, a grid or a slow path, and are each back end's own.
template <StageOp Op>
inline constexpr bool has_formula =
    Op >= StageOp::clamp && Op <= StageOp::reciprocal && Op != StageOp::sin && Op != StageOp::cos;

template <StageOp Op, class Floats>
TACHY_INLINE Floats transcendental_formula(const Floats& x, float alpha, float beta) {
  using M = Math<Floats>;
  if constexpr (Op == StageOp::sigmoid) return M::sigmoid(x);
  if constexpr (Op == StageOp::silu) return x * M::sigmoid(x);
  if constexpr (Op == StageOp::gelu) return M::gelu(x);
  if constexpr (Op == StageOp::gelu_tanh) {
    // (1 + tanh u) / 2 is the sigmoid of 2u, with u = sqrt(2 / pi) (x + 0.044715 x^3).
    return x * M::sigmoid(x * fma(x * x, 0.0713548163F, 1.59576912F));
  }
  if constexpr (Op == StageOp::erf) return M::erf(x);
  if constexpr (Op == StageOp::tanh) return M::tanh(x);
  if constexpr (Op == StageOp::elu) {
    return if_greater(0, x, M::expm1_negative(clamp(x, -100, 0)) * alpha, x * beta);
  }
  if constexpr (Op == StageOp::softplus) return M::softplus(x);
  if constexpr (Op == StageOp::mish) return M::mish(x);
  if constexpr (Op == StageOp::log) return M::log(x);
  if constexpr (Op == StageOp::fractional_power) return M::exp(M::log(x) * alpha);
  if constexpr (Op == StageOp::exp) return M::exp(x);
}

template <StageOp Op, class Floats>
TACHY_INLINE Floats formula(const Floats& x, float alpha, float beta) {
  using M = Math<Floats>;
  if constexpr (Op == StageOp::clamp) return clamp(x, alpha, beta);
  if constexpr (Op == StageOp::scale) return x * alpha;
  if constexpr (Op == StageOp::leaky_relu) return if_greater(0, x, x * alpha, x);
  if constexpr (Op == StageOp::hard_sigmoid) return clamp(fma(x, alpha, beta), 0, 1);
  if constexpr (Op == StageOp::hard_swish) return x * clamp(fma(x, 1.0F / 6, 0.5F), 0, 1);
  if constexpr (Op >= StageOp::sigmoid && Op <= StageOp::exp)
    return transcendental_formula<Op>(x, alpha, beta);
  if constexpr (Op == StageOp::whole_power) return M::power(x, static_cast<int>(alpha));
  if constexpr (Op == StageOp::round) return M::round(x);
  if constexpr (Op == StageOp::floor) return M::floor(x);
  if constexpr (Op == StageOp::sqrt) return sqrt(x);
  if constexpr (Op == StageOp::square) return x * x;
  if constexpr (Op == StageOp::absolute) return M::absolute(x);
  if constexpr (Op == StageOp::reciprocal) return 1 / x;
}

}  // namespace tachy
