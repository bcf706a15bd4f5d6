#include "cli/progress_bar.hpp"

#include <cstdio>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

namespace tachy::cli {

ProgressBar::ProgressBar(std::string activity)
    : activity_(std::move(activity)), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_ && shown_percent_ >= 0) std::fputc('\n', stderr);
}

void ProgressBar::show(double done) {
  constexpr int cells = 20;
  const int step = on_terminal_ ? 1 : 25;
  const int percent = static_cast<int>(100 * done) / step * step;
  if (percent == shown_percent_) return;
  shown_percent_ = percent;

  const std::string bar(static_cast<std::size_t>(percent * cells / 100), '#');
  const std::string line = fmt::format("tachy: {} [{:<{}}] {:3}% {:.0f} s", activity_, bar, cells,
                                       percent, stopwatch_.elapsed_ms() / 1000);
  std::fputs((on_terminal_ ? '\r' + line : line + '\n').c_str(), stderr);
}

void ProgressBars::operator()(std::string_view activity, double done) {
  if (!bar_ || activity != activity_) bar_.emplace(activity_ = activity);
  bar_->show(done);
}

}  // namespace tachy::cli
