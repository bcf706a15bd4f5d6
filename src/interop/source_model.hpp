// The model that another vendor's tool compiled, node by node and before any fusion, so that the
// layers of a report can be traced to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace tachy {

struct SourceNode {
  std::string name;  ///< Empty for a node that the import added.
  std::string op;
  std::vector<std::string> outputs;    ///< The names of its tensors.
  std::vector<std::size_t> producers;  ///< The nodes whose outputs it reads.
  std::vector<Shape> input_shapes;     ///< Without the constants.
  std::vector<Shape> output_shapes;
  OperatorKind kind = OperatorKind::other;
  bool is_constant = false;  ///< Its result is known before running.
  std::optional<std::int64_t> macs;
  std::int64_t other_ops = 0;
  std::int64_t weights = 0;  ///< The elements of the constants that it reads.

  [[nodiscard]] bool may_have_macs() const { return macs != 0; }
};

struct SourceModel {
  std::vector<SourceNode> nodes;  ///< A node comes after its producers.
  /// Those of its tensors, constants too, and of the nodes that could not be imported.
  std::set<std::string, std::less<>> other_names;
  std::vector<Shape> input_shapes;
  std::int64_t parameters = 0;
  std::int64_t batch = 1;  ///< The first size of its first input.
};

/// For a graph as it was imported, with the shapes of its inputs bound.
SourceModel source_model_of(Graph graph);

}  // namespace tachy
