#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "graph/graph.hpp"
#include "import/unique_names.hpp"

namespace tachy::quantize {

/// Adds values to a graph, named after the value `origin` and their `role`: "conv1/uint8".
class NewValues {
 public:
  explicit NewValues(Graph& graph) : graph_(graph) {
    for (const Value& value : graph.values) names_.reserve(value.name);
  }

  /// Of the type of `origin`, if that is known.
  ValueId like(ValueId origin, std::string_view role) {
    const Value& model = graph_.values[origin];
    Value value{names_.claim(fmt::format("{}/{}", model.name, role)), model.type};
    graph_.values.push_back(std::move(value));
    return static_cast<ValueId>(graph_.values.size() - 1);
  }

  ValueId constant(ValueId origin, std::string_view role, Tensor tensor) {
    const ValueId id = like(origin, role);
    graph_.values[id].type = type_of(tensor);
    graph_.values[id].constant = std::move(tensor);
    return id;
  }

 private:
  Graph& graph_;
  UniqueNames names_;
};

}  // namespace tachy::quantize
