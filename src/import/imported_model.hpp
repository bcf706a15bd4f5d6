// What every importer takes and gives.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace tachy {

struct ImportOptions {
  /// Fixes or overrides the shapes of inputs, by name.
  std::map<std::string, Shape> shapes;
  /// Leaves unsupported nodes out instead of failing. The graph is then good for counting, not for
  /// running: it has an input or output wherever it was cut.
  bool allow_unsupported = false;
};

struct LeftOutNode {
  std::string name;
  std::string op;
  std::string reason;
};

struct ImportedModel {
  /// A layer per node, in topological order. Types are set wherever they follow without folding,
  /// and the MACs of products are not settled yet.
  Graph graph;
  std::map<std::string, std::string> metadata;
  std::vector<std::string> notes;  ///< What the user should know, a sentence each.
  std::vector<LeftOutNode> left_out;
};

}  // namespace tachy
