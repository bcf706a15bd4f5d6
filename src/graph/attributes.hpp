#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tachy/tensor.hpp"

namespace tachy {

using Attribute = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>,
                               std::vector<float>, Tensor>;

/// Sorted by name, so that they are always written in one order.
using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace tachy
