#include "graph/new_values.hpp"

#include <utility>

#include <fmt/core.h>

namespace tachy {

ValueId NewValues::add(ValueId origin, std::string_view role, std::optional<TensorType> type) {
  if (!names_) {
    names_.emplace();
    for (const Value& value : graph_.values) names_->reserve(value.name);
  }
  std::string name = names_->claim(fmt::format("{}/{}", graph_.values[origin].name, role));
  graph_.values.push_back({std::move(name), std::move(type)});
  return static_cast<ValueId>(graph_.values.size() - 1);
}

ValueId NewValues::constant(ValueId origin, std::string_view role, Tensor tensor) {
  const ValueId id = add(origin, role, type_of(tensor));
  graph_.values[id].constant = std::move(tensor);
  return id;
}

}  // namespace tachy
