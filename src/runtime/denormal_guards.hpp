// Kernels flush denormal numbers to zero, which is harmless until a model relies on one: in
// `log(x + 1e-38)` the constant is all that keeps the logarithm finite. Such a guard, and the nodes
// that it reaches, are left to the reference, which keeps denormals.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace tachy {

class DenormalGuards {
 public:
  explicit DenormalGuards(const Graph& graph);

  /// Whether flushing would lose a guard in this node of the graph.
  [[nodiscard]] bool reach(const Node& node) const;

  /// Or in any node of this layer.
  [[nodiscard]] bool reach(const Layer& layer) const;

 private:
  std::vector<bool> is_guarded_;  ///< By value: it is a guard, or may be as small as one.
};

}  // namespace tachy
