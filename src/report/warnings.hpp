// What makes a report's figures doubtful, in the same words for the terminal, JSON and the page.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/report.hpp"

namespace tachy {

/// A note that starts so is a warning.
inline constexpr std::string_view warning_prefix = "warning: ";

/// Without the prefix.
std::vector<std::string> warnings_among(std::span<const std::string> notes);

/// Those of the engine, the session, the timings and another vendor's reports.
std::vector<std::string> all_warnings(const Report& report);

/// Of timings that are unsteady, and of a latency that the device cannot have.
std::vector<std::string> timing_warnings(const Report& report);

}  // namespace tachy
