#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "base/error.hpp"

namespace tachy {

/// Between spans of one size. GCC 12's `std::ranges::copy` would move a byte at a time.
inline void copy_bytes(std::span<const std::byte> from, std::span<std::byte> to) {
  TACHY_ASSERT(from.size() == to.size());
  if (!from.empty()) std::memmove(to.data(), from.data(), from.size());
}

}  // namespace tachy
