#pragma once

#include <algorithm>
#include <cstdint>

#include "base/shape.hpp"

namespace tachy {

/// Whether a plan may hold an entry for each position along each axis. A few bytes of a model can
/// declare an axis whose table takes gigabytes, and counting a model must need no such memory.
inline bool fits_position_tables(const Shape& shape) {
  constexpr std::int64_t longest = std::int64_t{1} << 22;
  return std::ranges::all_of(shape, [](std::int64_t size) { return size <= longest; });
}

}  // namespace tachy
