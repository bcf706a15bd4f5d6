#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "ops/axis_range.hpp"

namespace tachy {

/// A float32 layer or RMS normalisation whose scale and shift are each one whole row.
struct RowNorm {
  ops::AxisRange axes;
  float epsilon;
  bool is_centred;
  ValueId scale;
  ValueId shift;  ///< It may be `no_value`.

  static std::optional<RowNorm> of(const Graph& graph, const Node& node);
};

}  // namespace tachy
