// How far a narrow graph is from the float one. It looks at the results of the last products, not
// at the outputs: after a decoding head, pixel coordinates would drown the scores beside them.
#pragma once

#include <span>
#include <vector>

#include "quantize/products.hpp"
#include "quantize/workbench.hpp"

namespace tachy::quantize {

class ErrorMeter {
 public:
  /// Runs the float graph on some of `feeds`, and keeps its results. `bench` must outlive this.
  ErrorMeter(const Graph& graph, std::span<const Product> products, std::span<const Feed> feeds,
             const Workbench& bench);

  /// The relative L2 error of each such tensor, as their root mean square, in percent. The values
  /// of `narrow` have the ids that they had in the float graph.
  [[nodiscard]] double error_of(const Graph& narrow) const;

  /// Of the first feed.
  [[nodiscard]] std::vector<Shape> input_shapes() const;

 private:
  const Workbench& bench_;
  std::vector<ValueId> tensors_;
  std::vector<Feed> feeds_;
  std::vector<std::vector<Tensor>> expected_;  ///< For each feed.
};

}  // namespace tachy::quantize
