#include "cli/console.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>
#include <vector>

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "report/text.hpp"
#include "report/warnings.hpp"

namespace tachy::cli {
namespace {

std::vector<std::string>& warnings_so_far() {
  static std::vector<std::string> warnings;
  return warnings;
}

/// A line ends where `boundary` begins. Any other newline is shown as an escape.
void tell_in_lines(std::string_view severity, std::string_view message, std::string_view boundary) {
  std::string text = fmt::format("tachy: {}: ", severity);
  while (!message.empty()) {
    const std::string_view line = message.substr(0, message.find(boundary));
    text += printable(line) + '\n';
    message.remove_prefix(std::min(line.size() + 1, message.size()));
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_invalid("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void tell(std::string_view severity, std::string_view message) {
  if (severity == "warning") warnings_so_far().emplace_back(message);
  tell_in_lines(severity, message, "\n  ");
}

void tell_usage(std::string_view message) { tell_in_lines("error", message, "\n"); }

void tell_notes(std::span<const std::string> notes) {
  for (const std::string& note : notes) {
    if (note.starts_with(warning_prefix)) {
      tell("warning", note.substr(warning_prefix.size()));
    } else {
      tell("note", note);
    }
  }
}

std::span<const std::string> told_warnings() { return warnings_so_far(); }

std::size_t console_width() {
  if (const char* const variable = std::getenv("COLUMNS")) {
    const std::string_view text = variable;
    std::size_t columns = 0;
    std::from_chars(text.begin(), text.end(), columns);
    if (columns > 0) return columns;
  }
  winsize window{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) return window.ws_col;
  return 120;
}

}  // namespace tachy::cli
