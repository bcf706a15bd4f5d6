#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace tachy {

class Stopwatch {
 public:
  [[nodiscard]] double elapsed_ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

/// In milliseconds. Percentiles are by nearest rank, so each is a time that was seen.
struct Latency {
  std::int64_t runs = 0;
  double min = 0;
  double median = 0;
  double p90 = 0;
  double p99 = 0;
  double mean = 0;
  int streams = 1;  ///< How many runs were under way at once.

  [[nodiscard]] double runs_per_second() const { return 1000 * streams / mean; }

  /// The time in which the machine finishes one run, at the median.
  [[nodiscard]] double median_interval() const { return median / streams; }

  /// Whether the runs agree well enough for the median to be quoted.
  [[nodiscard]] bool is_steady() const;
};

/// How long to measure. A count of runs, if given, overrides the seconds.
struct Schedule {
  std::optional<std::int64_t> warmup_runs;
  double warmup_seconds = 0.3;
  std::optional<std::int64_t> runs;
  double seconds = 2;
};

/// There must be at least one sample.
Latency summarize_latency(std::vector<double> samples_ms);

/// Warms `run` up, then times each call of it.
Latency measure_latency(const std::function<void()>& run, const Schedule& schedule);

/// Times the calls of one stream while the others, each on a thread of its own, run without pause.
Latency measure_streams(const std::function<void(int stream)>& run, int streams,
                        const Schedule& schedule);

}  // namespace tachy
