// What makes a report's figures doubtful, in the same words for the terminal and the page.
#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

namespace tachy {

/// Of timings that are unsteady, and of a latency that the device cannot have.
std::vector<std::string> timing_warnings(const Report& report);

}  // namespace tachy
