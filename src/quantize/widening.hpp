// The order in which to widen layers: by the squared error that each removes for the time it adds.
#pragma once

#include <cstddef>
#include <vector>

#include "quantize/layer_errors.hpp"

namespace tachy::quantize {

struct Widening {
  std::size_t product = 0;
  Precision precision = Precision::fp32;
};

struct WideningOrder {
  /// An INT8 layer may come twice: for INT16, and much later for FP32. After the last step all are
  /// FP32 but those that the scheme names.
  std::vector<Widening> all;
  /// Those of them that are worth having and, all together, hardly slow the engine.
  std::vector<Widening> cheap;
};

/// `input_shapes` are typical. The draft ends as it was.
WideningOrder order_widenings(Draft& draft, const LayerErrors& errors,
                              std::span<const Shape> input_shapes);

}  // namespace tachy::quantize
