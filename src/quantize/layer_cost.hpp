// What a product costs in each precision, on no CPU in particular: an engine must not depend on
// the host that builds it, so the planner's own estimates cannot decide what is widened.
#pragma once

#include <array>

#include "quantize/products.hpp"
#include "tachy/engine.hpp"

namespace tachy::quantize {

class LayerCost {
 public:
  using Times = std::array<double, 4>;

  /// `bound` is the graph of the product, specialized for typical inputs.
  LayerCost(const Graph& bound, const Product& product);

  [[nodiscard]] double macs() const { return macs_; }

  /// In the time of one multiply-accumulate in FP32.
  [[nodiscard]] double time(Precision precision) const;

 private:
  double macs_ = 0;
  double elements_ = 0;  ///< Of its input and its result.
  Times mac_time_;
};

}  // namespace tachy::quantize
