// Each is empty where the report lacks what it would show.
#pragma once

#include <string>

#include "ledger/analysis.hpp"

namespace tachy::html {

/// An SVG of each product's rate against its operations a byte, under the device's roofs.
std::string roofline_plot(const Ledger& ledger, const Analysis& analysis);

/// All steps side by side in running order, then a bar for each of the longest. Without times,
/// floors stand in.
std::string time_chart(const Ledger& ledger, const Roofline& roofline, bool is_timed);

}  // namespace tachy::html
