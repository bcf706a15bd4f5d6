// The TOML files that users keep: device sheets and configs. Include toml++ only through this.
#pragma once

#include <cstdint>
#include <string_view>

// toml++ 3.3 asserts, and with NDEBUG assumes, things that a malformed file makes false. It reports
// such files properly if it does neither.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

namespace tachy {

inline constexpr std::uint64_t toml_schema_version = 1;

/// Checks the optional key `schema_version`, and leaves it out. Errors name the line.
toml::table parse_toml(std::string_view text);

}  // namespace tachy
