#pragma once

#include <cstdint>
#include <optional>

namespace tachy {

/// The most memory that this process has had resident; `nullopt` if the system does not say.
std::optional<std::int64_t> peak_resident_bytes();

}  // namespace tachy
