#include "runtime/engine_constants.hpp"

#include "graph/late_shaped.hpp"

namespace tachy {

std::optional<ValueId> EngineConstants::number_of(const Tensor& constant) const {
  const auto found = numbers_.find(constant.bytes().data());
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

void EngineConstants::add(const Graph& graph) {
  for (const Value& value : graph.values) {
    if (!value.constant) continue;
    numbers_.emplace(value.constant.bytes().data(), static_cast<ValueId>(numbers_.size()));
  }
  for (const Layer& layer : graph.layers) {
    for (const Subgraph& inner : subgraphs_of(*layer.main().op)) add(*inner);
  }
}

}  // namespace tachy
