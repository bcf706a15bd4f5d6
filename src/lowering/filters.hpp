#pragma once

#include <cstdint>
#include <string>

#include <fmt/core.h>
#include <xxhash.h>

#include "base/arithmetic.hpp"
#include "graph/graph.hpp"
#include "ops/conv.hpp"
#include "ops/conv_transpose.hpp"

namespace tachy {

/// Constant weights as `[group][columns][channels][taps]`, which is how Conv has them; or, if
/// `depth_first`, as `[group][channels][columns][taps]`, as MatMul and ConvTranspose have them.
struct Filters {
  ValueId value = no_value;
  std::int64_t groups = 1;
  std::int64_t columns = 0;  ///< Of each group.
  std::int64_t channels = 0;
  std::int64_t taps = 1;
  bool depth_first = false;
  const ops::NarrowWeights* narrow = nullptr;  ///< Of an operator that may have codes for weights.

  [[nodiscard]] std::int64_t depth() const { return channels * taps; }

  /// The weights of all groups, with each group's columns padded to a multiple of `width`.
  [[nodiscard]] std::int64_t packed_size(std::int64_t width) const {
    return groups * round_up(columns, width) * depth();
  }

  /// For the name of a packed form of floats: two layers may give the same codes different scales.
  [[nodiscard]] std::string scales_key() const {
    if (narrow == nullptr || narrow->scales.empty()) return "";
    const std::span scales = narrow->scales;
    return fmt::format(", scales {:x}", XXH3_64bits(scales.data(), scales.size_bytes()));
  }
};

inline Filters filters_of(const Graph& graph, const Node& node, const ops::Conv& conv) {
  const Shape& weights = graph.shape(node.inputs[1]);
  return {node.inputs[1],
          conv.group,
          weights[0] / conv.group,
          weights[1],
          element_count(std::span(weights).subspan(2)),
          false,
          &conv.narrow};
}

inline Filters filters_of(const Graph& graph, const Node& node, const ops::ConvTranspose& conv) {
  const Shape& weights = graph.shape(node.inputs[1]);
  return {node.inputs[1],
          conv.group,
          weights[1],
          weights[0] / conv.group,
          element_count(std::span(weights).subspan(2)),
          true};
}

/// Float kernels keep off such a product, or its bits would depend on which tactic is cheaper.
inline bool computes_on_codes(const Graph& graph, const Node& product,
                              const ops::NarrowWeights& narrow) {
  return narrow.scales.empty() ? graph.type(product.inputs[1]).type == DataType::float16
                               : graph.values[product.inputs[0]].grid.is_integer();
}

}  // namespace tachy
