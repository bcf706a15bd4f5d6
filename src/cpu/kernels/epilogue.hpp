// The way from a sum in a register to its place in a Destination, for every kernel that has one.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

/// The bias of up to `count` columns.
template <class Simd>
TACHY_INLINE typename Simd::Float load_bias(const Destination& to, std::int64_t column,
                                            std::int64_t count) {
  return to.bias != nullptr && count > 0 ? Simd::load_up_to(to.bias + column, count)
                                         : typename Simd::Float{};
}

/// Finishes and stores up to `count` biased sums of one row.
template <class Simd>
TACHY_INLINE void store_sums(const Destination& to, std::int64_t row, std::int64_t column,
                             std::int64_t count, typename Simd::Float sums) {
  if (to.residual != nullptr) {
    sums += Simd::load_up_to(to.residual + row * to.residual_stride + column, count);
  }
  if (to.clamped) sums = Simd::clamp(sums, Simd::broadcast(to.low), Simd::broadcast(to.high));
  Simd::store_up_to(to.data + row * to.stride + column, sums, count);
}

/// The same for whole vectors of neighbouring rows, asking each question once.
template <class Simd, int Rows, int Vectors>
TACHY_INLINE void store_tile(const Destination& to, std::int64_t first_row, std::int64_t column,
                             typename Simd::Float (&sums)[Rows][Vectors]) {
  constexpr std::int64_t width = Simd::width;
  if (to.residual != nullptr) {
    const float* residual = to.residual + first_row * to.residual_stride + column;
    TACHY_UNROLL for (int row = 0; row < Rows; ++row, residual += to.residual_stride) {
      TACHY_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[row][v] += Simd::load(residual + v * width);
      }
    }
  }
  if (to.clamped) {
    const auto low = Simd::broadcast(to.low);
    const auto high = Simd::broadcast(to.high);
    TACHY_UNROLL for (int row = 0; row < Rows; ++row) {
      TACHY_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[row][v] = Simd::clamp(sums[row][v], low, high);
      }
    }
  }
  const std::int64_t stride = to.stride;
  float* target = to.data + first_row * stride + column;
  TACHY_UNROLL for (int row = 0; row < Rows; ++row, target += stride) {
    TACHY_UNROLL for (int v = 0; v < Vectors; ++v) Simd::store(target + v * width, sums[row][v]);
  }
}

/// Runs the stages over a block that has just been stored.
TACHY_INLINE void run_stages(const Destination& to, std::int64_t first_row, std::int64_t rows,
                             std::int64_t first_column, std::int64_t columns) {
  float* data = to.data + first_row * to.stride + first_column;
  const StageBlock block{data, to.stride, data, to.stride, first_row, first_column, rows, columns};
  for (int index = 0; index < to.stage_count; ++index) {
    to.stages[index].run(to.stages[index], block);
  }
}

}  // namespace tachy::cpu
