// Numbers for people, the same in every locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tachy {

/// "7,247,757,312", or "?".
std::string format_count(std::optional<std::int64_t> count);

/// Three significant digits or more, and never an exponent; or "?".
std::string format_measure(std::optional<double> value);

/// 0.035 is "3.5%" and 0.53 is "53%"; or "?".
std::string format_percent(std::optional<double> share);

/// "1 layer", "1,200 layers".
std::string count_of(std::int64_t count, std::string_view noun);

}  // namespace tachy
