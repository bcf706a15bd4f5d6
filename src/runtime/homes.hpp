// A value has a home when a later tensor will consist of its elements: through a Concat, a reshape
// or a Transpose. Written there in the first place, it needs no copy. A home is only a wish: the
// planner compares placements afterwards, and copies whatever did not end up where it is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "runtime/kernel.hpp"
#include "runtime/layout.hpp"

namespace tachy {

class Homes {
 public:
  using Allocate = std::function<Placement(ValueId, const AxisOrder&)>;

  Homes(const Graph& graph, const Connections& connections, Allocate allocate);

  /// Fixes a value's place beforehand, as the caller does for an output.
  void reserve(ValueId value, Placement placement) { reserved_[value] = std::move(placement); }

  /// Where a value is best written. The first to ask chooses the order of the tensor around it.
  Placement locate(ValueId value, const AxisOrder& order) { return locate(value, order, 0); }

 private:
  struct Home {
    const Node* node;    ///< Its output is the tensor around the value.
    std::int64_t start;  ///< Along the axis of a Concat.
  };

  void house_parts(const Node& concat, const Connections& connections);
  Placement locate(ValueId value, const AxisOrder& order, int depth);
  std::optional<Placement> inside(ValueId value, const Home& home, const AxisOrder& order,
                                  int depth);

  const Graph* graph_;
  Allocate allocate_;
  std::vector<std::optional<Home>> homes_;
  std::vector<std::optional<Placement>> reserved_;
};

}  // namespace tachy
