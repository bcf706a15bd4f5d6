#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "measure/latency.hpp"

namespace tachy::cli {

/// On standard error: one line that is redrawn on a terminal, and a line per quarter in a log.
class ProgressBar {
 public:
  explicit ProgressBar(std::string activity);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// `done` goes from 0 to 1.
  void show(double done);

 private:
  std::string activity_;
  bool on_terminal_;
  Stopwatch stopwatch_;
  int shown_percent_ = -1;
};

/// A bar for each activity in turn.
class ProgressBars {
 public:
  void operator()(std::string_view activity, double done);

  /// Ends the last bar's line.
  void close() { bar_.reset(); }

 private:
  std::string activity_;
  std::optional<ProgressBar> bar_;
};

}  // namespace tachy::cli
