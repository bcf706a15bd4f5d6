#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tachy/tensor.hpp"

namespace tachy {

struct Graph;

/// A branch or a loop's body; never null.
using Subgraph = std::shared_ptr<const Graph>;

using Attribute = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>,
                               std::vector<float>, Tensor, Subgraph>;

/// Sorted by name, so that they are always written in one order.
using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace tachy
