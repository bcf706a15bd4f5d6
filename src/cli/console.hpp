// Results go to standard output, and everything else to standard error.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace tachy::cli {

/// Throws if the text cannot be written, so that a cut result never passes for a whole one.
void print(std::string_view text);

/// "tachy: warning: ...". The message may hold any bytes. Its further lines must be indented by two
/// spaces, so that a newline in a name cannot start what looks like another message.
void tell(std::string_view severity, std::string_view message);

/// An error in the call, whose lines are Tachy's own.
void tell_usage(std::string_view message);

/// One that starts with "warning: " is told as a warning.
void tell_notes(std::span<const std::string> notes);

/// Every warning that this command has told, for its JSON.
std::span<const std::string> told_warnings();

/// From COLUMNS, or else the terminal; 120 for a pipe or a file.
std::size_t console_width();

}  // namespace tachy::cli
