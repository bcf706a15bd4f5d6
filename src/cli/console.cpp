#include "cli/console.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace tachy::cli {
namespace {

struct ProgressBar {
  std::string activity;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  double done = 0;
  int shown_percent = -1;
  bool is_line_open = false;
  bool comes_back = false;  ///< It is drawn again after each text, so that text may take its line.
};

ProgressBar& current_bar() {
  static ProgressBar bar;
  return bar;
}

bool is_on_terminal() {
  static const bool answer = isatty(STDERR_FILENO) != 0;
  return answer;
}

double seconds_of(const ProgressBar& bar) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - bar.start).count();
}

/// Whether it would look different.
bool advance_bar(std::string_view activity, double done) {
  ProgressBar& bar = current_bar();
  if (activity != bar.activity || done < bar.done) {
    end_progress_line();
    bar = {std::string(activity)};
  }
  bar.done = done;
  const int step = is_on_terminal() ? 1 : 25;
  const int percent = static_cast<int>(100 * done) / step * step;
  return std::exchange(bar.shown_percent, percent) != percent;
}

void draw_bar(std::string_view remark) {
  constexpr int cells = 20;
  ProgressBar& bar = current_bar();
  const std::string filled(static_cast<std::size_t>(bar.shown_percent * cells / 100), '#');
  const std::string line = fmt::format("tachy: {} [{:<{}}] {:3}% {:.0f} s{}", bar.activity, filled,
                                       cells, bar.shown_percent, seconds_of(bar), remark);
  std::fputs((is_on_terminal() ? '\r' + line + (remark.empty() ? "" : " ") : line + '\n').c_str(),
             stderr);
  bar.is_line_open = is_on_terminal();
}

/// A line ends where `boundary` begins. Any other newline is shown as an escape.
void tell_in_lines(std::string_view severity, std::string_view message, std::string_view boundary) {
  end_progress_line();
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
  end_progress_line();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    refuse("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

void tell(std::string_view severity, std::string_view message) {
  tell_in_lines(severity, message, "\n  ");
}

void tell_usage(std::string_view message) { tell_in_lines("error", message, "\n"); }

void tell_note(const std::string& note) {
  constexpr std::string_view warning = "warning: ";
  if (note.starts_with(warning)) {
    tell("warning", note.substr(warning.size()));
  } else {
    tell("note", note);
  }
}

void show_progress(std::string_view activity, double done) {
  if (advance_bar(activity, done)) draw_bar("");
}

void show_frames(std::int64_t frames, double done) {
  const bool has_moved = advance_bar("predicting", done);
  ProgressBar& bar = current_bar();
  bar.comes_back = done < 1;
  if (!has_moved && !is_on_terminal()) return;
  // The clock starts when the first frame is done.
  const double rate = frames > 1 ? static_cast<double>(frames - 1) / seconds_of(bar) : 0;
  draw_bar(frames > 1 ? fmt::format(", {} frames, {:.1f} frames/s", frames, rate) : "");
}

void end_progress_line() {
  ProgressBar& bar = current_bar();
  if (std::exchange(bar.is_line_open, false)) std::fputs(bar.comes_back ? "\r\33[K" : "\n", stderr);
}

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
