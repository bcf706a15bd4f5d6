#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>

#include "graph/graph.hpp"

namespace tachy {

/// Tells an engine's own constants, whose packed forms are shared, from those that a session folded
/// for one shape. It goes by their memory, since stages and subgraphs number their values anew.
class EngineConstants {
 public:
  explicit EngineConstants(const Graph& graph) { add(graph); }

  /// The same in every session of the engine.
  [[nodiscard]] std::optional<ValueId> number_of(const Tensor& constant) const;

 private:
  void add(const Graph& graph);

  std::unordered_map<const std::byte*, ValueId> numbers_;
};

}  // namespace tachy
