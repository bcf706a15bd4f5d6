// Results go to standard output, and everything else to standard error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tachy/error.hpp"

namespace tachy::cli {

/// Throws if the text cannot be written, so that a cut result never passes for a whole one.
void print(std::string_view text);

/// "tachy: warning: ...". The message may hold any bytes. Its further lines must be indented by two
/// spaces, so that a newline in a name cannot start what looks like another message.
void tell(std::string_view severity, std::string_view message);

/// An error in the call, whose lines are Tachy's own.
void tell_usage(std::string_view message);

/// One that starts with "warning: " is told as a warning.
void tell_note(const std::string& note);

/// A bar for each activity in turn: one line that is redrawn on a terminal, and a line per quarter
/// in a log. `done` goes from 0 to 1.
void show_progress(std::string_view activity, double done);

/// The same for videos, with the frames a second. On a terminal it stays below what is printed.
void show_frames(std::int64_t frames, double done);

/// Printing and telling do this by themselves.
void end_progress_line();

/// From COLUMNS, or else the terminal; 120 for a pipe or a file.
std::size_t console_width();

[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(ErrorKind::invalid_input, message);
}

}  // namespace tachy::cli
