// What `tachy compare` says.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "evaluate/comparison.hpp"

namespace tachy {

/// In lines of at most `width` columns.
std::string format_comparison(const Comparison& comparison, std::size_t width);

std::string format_json(const Comparison& comparison, std::span<const std::string> warnings);

}  // namespace tachy
