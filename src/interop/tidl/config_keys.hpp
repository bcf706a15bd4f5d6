// The keys of an import config.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tachy::tidl {

enum class ValueKind : std::uint8_t { integer, integers, real, reals, text, unchecked };

struct ConfigKey {
  std::string_view name;
  ValueKind kind = ValueKind::unchecked;
  std::string_view reason;  ///< Why it does not apply, when it does not.
};

/// In any letter case.
std::optional<ConfigKey> find_config_key(std::string_view name);

}  // namespace tachy::tidl
