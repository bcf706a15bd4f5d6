#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/builtin.hpp"

namespace tachy::ops {

/// Lets a float32 product take its weights, input 1, as codes: float16, or int8 or int16 that stand
/// for their multiples of one scale for each output channel.
struct NarrowWeights {
  std::vector<float> scales;

  void declare(Fields& fields) { fields("weight_scales", scales); }

  /// Checks the weights' type against the data's. `channel_axis` is an axis of the weights.
  void check(const TensorType& data, const TensorType& weights, std::size_t channel_axis) const;

  /// Weights of the data's type as they are, and codes as float32.
  [[nodiscard]] Tensor widened(DataType data, const Tensor& weights,
                               std::size_t channel_axis) const;
};

/// How a matrix product rounds its float32 left operand to bytes, on grids that each run takes from
/// the data. Outliers then cost only their own row its precision.
struct RowRounding {
  enum class Scope : std::uint8_t { none, row, tensor };

  Scope scope = Scope::none;  ///< What shares a grid.
  /// Each column is first multiplied by its factor, if there are any. With the inverse in the
  /// weights, that moves a channel's outliers to where there is a scale for each channel.
  std::vector<float> factors;

  bool operator==(const RowRounding&) const = default;

  void declare(Fields& fields);
  void check(const TensorType& left, std::int64_t depth) const;
  [[nodiscard]] Tensor rounded(const Tensor& left) const;
};

}  // namespace tachy::ops
