// The parts of a page. A chart is empty where the report lacks what it would show.
#pragma once

#include <string>
#include <string_view>

#include "ledger/analysis.hpp"

namespace tachy::html {

/// Any bytes as printable text, for an element or a quoted attribute.
std::string escape(std::string_view text);

/// Empty without a body.
std::string section(std::string_view id, std::string_view heading, std::string_view body,
                    std::string_view caption = "");

/// The class that gives a step the colour of what bounds it.
inline std::string_view colour_of(const RowRoof& roof) {
  return roof.bound ? name_of(*roof.bound) : "unknown";
}

/// An SVG of each layer's rate against its operations a byte, under the device's roofs.
std::string roofline_plot(const Ledger& ledger, const Analysis& analysis);

/// All steps side by side in running order, then a bar for each of the longest. Without times,
/// it shows their floors.
std::string time_chart(const Ledger& ledger, const Roofline& roofline, bool is_timed);

}  // namespace tachy::html
