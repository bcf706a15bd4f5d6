#pragma once

#include <string>
#include <string_view>

#include "ledger/roofline.hpp"

namespace tachy::html {

/// Any bytes as printable text, for an element or a quoted attribute.
std::string escape(std::string_view text);

/// The class that gives a step the colour of what binds it.
inline std::string_view colour_of(const RowRoof& roof) {
  return roof.bound ? name_of(*roof.bound) : "unknown";
}

}  // namespace tachy::html
