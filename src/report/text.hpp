// Names come from files that anyone may have written. These functions keep them text: nothing in
// them reaches a terminal as a command.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tachy {

/// `text` with control characters, direction marks and bytes that are not UTF-8 written as \xNN.
std::string printable(std::string_view text);

/// The columns that printable text takes on a terminal.
std::size_t display_width(std::string_view text);

/// Printable text cut to at most `width` columns. The middle goes, since names differ at the ends.
std::string elide(std::string_view text, std::size_t width);

/// "7,247,757,312" in every locale, or "?".
std::string format_count(std::optional<std::int64_t> count);

}  // namespace tachy
