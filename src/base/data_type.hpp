#pragma once

#include <optional>
#include <string_view>

#include "tachy/tensor.hpp"

namespace tachy {

/// The inverse of `name_of`.
std::optional<DataType> data_type_named(std::string_view name);

bool is_floating(DataType type);

}  // namespace tachy
