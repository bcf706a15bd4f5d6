// The structs of the C interfaces begin with their size, so that a program and the library may come
// from different releases.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.hpp"

namespace tachy {

/// The caller's struct as this release lays it out. Fields that the caller's release lacked are
/// zero, and those that this one lacks must be. `first_size` is its size in the first release.
template <class Struct>
Struct read_sized_struct(const Struct& given, std::string_view name, std::size_t first_size) {
  if (given.size < first_size) {
    fail_invalid("expected a {} of {} bytes or more, found {}", name, first_size, given.size);
  }
  const std::span bytes(reinterpret_cast<const std::byte*>(&given), given.size);
  const std::size_t known = std::min(given.size, sizeof given);
  if (std::ranges::any_of(bytes.subspan(known),
                          [](std::byte part) { return part != std::byte{}; })) {
    fail_unsupported("the {} sets a field of a newer release; upgrade Tachy", name);
  }
  Struct read{};
  std::memcpy(&read, bytes.data(), known);
  return read;
}

}  // namespace tachy
