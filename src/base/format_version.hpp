#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.hpp"

namespace tachy {

/// For every file that users keep. Versions count from 1, and a release reads all up to its own.
inline void check_format_version(std::uint64_t found, std::uint64_t newest) {
  if (found == 0) fail_invalid("expected the version of the format, a whole number from 1");
  if (found > newest) {
    fail_unsupported(
        "the file has the newer format {}, and this Tachy reads up to format {}; upgrade Tachy",
        found, newest);
  }
}

}  // namespace tachy
