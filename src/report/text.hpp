// Names come from files that anyone may have written. These functions keep them text: nothing in
// them reaches a terminal as a command.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/numbers.hpp"

namespace tachy {

/// `text` with control characters, direction marks and bytes that are not UTF-8 written as \xNN.
std::string printable(std::string_view text);

/// The columns that printable text takes on a terminal.
std::size_t display_width(std::string_view text);

/// Printable text cut to at most `width` columns. The middle goes, since names differ at the ends.
std::string elide(std::string_view text, std::size_t width);

/// Printable text in lines of at most `width` columns, broken at spaces. The first line starts with
/// `lead`, and the others are indented as far.
std::string wrap(std::string_view lead, std::string_view text, std::size_t width);

/// A line of a summary, whose values start in one column.
std::string field(std::string_view label, std::string_view value);

}  // namespace tachy
