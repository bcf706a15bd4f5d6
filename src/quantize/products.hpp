// Which layers can be narrow at all, and one view of their weights, whatever the operator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace tachy::quantize {

/// A Conv, Gemm or MatMul of data with constant float32 weights.
struct Product {
  std::size_t layer = 0;
  ValueId input = no_value;
  ValueId weights = no_value;
  ValueId result = no_value;  ///< Before the epilogue.
  bool is_convolution = false;
  bool filters_last = false;  ///< The weights are [channels, filters].
  std::int64_t filters = 1;
  std::int64_t channels = 1;  ///< That one filter reads.
  std::int64_t taps = 1;
  std::int64_t groups = 1;

  /// The first channel of the input that a filter reads.
  [[nodiscard]] std::int64_t first_channel(std::int64_t filter) const {
    return filter / (filters / groups) * channels;
  }
};

/// A layer with MACs that stays FP32. The reason ends the sentence "they stay FP32, since".
struct KeptLayer {
  std::size_t layer = 0;
  std::string_view reason;
};

struct Products {
  std::vector<Product> narrowable;  ///< In running order.
  std::vector<KeptLayer> kept;
};

Products find_products(const Graph& graph);

/// As the ledger names the layer.
const std::string& name_of_layer(const Graph& graph, const Layer& layer);

}  // namespace tachy::quantize
