#pragma once

#include <string_view>

#include "tachy/engine.hpp"

namespace tachy {

/// From "fp32", "fp16", "int16" or "int8"; throws on any other name.
Precision precision_named(std::string_view name);

std::string_view name_of(Precision precision);

}  // namespace tachy
