#include "measure/latency.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/interruption.hpp"

namespace tachy {
namespace {

// A phase that is bounded by time still has enough runs for a median, and few enough that their
// samples do not show in the peak memory.
constexpr std::int64_t min_warmup_runs = 1;
constexpr std::int64_t min_timed_runs = 5;
constexpr std::int64_t max_runs = 100'000;

std::vector<double> time_each(const std::function<void()>& run, std::int64_t fewest,
                              std::int64_t most, double seconds) {
  std::vector<double> samples;
  const Stopwatch phase;
  while (std::ssize(samples) < fewest ||
         (std::ssize(samples) < most && phase.elapsed_ms() < seconds * 1000)) {
    allow_interruption();
    const Stopwatch call;
    run();
    samples.push_back(call.elapsed_ms());
  }
  return samples;
}

}  // namespace

bool Latency::is_steady() const {
  // A quiet machine keeps both gaps to a few percent. The first shows bursts of other work; the
  // second shows work that lasts, or a falling clock. A few microseconds are the timer's own noise.
  const double tolerance = std::max(0.15 * median, 0.005);
  return p90 - median <= tolerance && median - min <= tolerance;
}

Latency summarize_latency(std::vector<double> samples_ms) {
  TACHY_ASSERT(!samples_ms.empty());
  std::ranges::sort(samples_ms);
  const std::int64_t runs = std::ssize(samples_ms);
  const auto percentile = [&](std::int64_t percent) {
    return samples_ms[static_cast<std::size_t>(divide_up(runs * percent, 100) - 1)];
  };
  return {.runs = runs,
          .min = samples_ms.front(),
          .median = percentile(50),
          .p90 = percentile(90),
          .p99 = percentile(99),
          .mean = std::reduce(samples_ms.begin(), samples_ms.end()) / static_cast<double>(runs)};
}

Latency measure_latency(const std::function<void()>& run, const Schedule& schedule) {
  time_each(run, schedule.warmup_runs.value_or(min_warmup_runs),
            schedule.warmup_runs.value_or(max_runs), schedule.warmup_seconds);
  return summarize_latency(time_each(run, schedule.runs.value_or(min_timed_runs),
                                     schedule.runs.value_or(max_runs), schedule.seconds));
}

Latency measure_streams(const std::function<void(int stream)>& run, int streams,
                        const Schedule& schedule) {
  std::atomic<bool> is_done = false;
  std::vector<std::future<void>> others(static_cast<std::size_t>(streams - 1));
  Latency latency;
  try {
    for (int stream = 1; stream < streams; ++stream) {
      others[stream - 1] = std::async(std::launch::async, [&, stream] {
        while (!is_done) run(stream);
      });
    }
    latency = measure_latency([&] { run(0); }, schedule);
  } catch (...) {
    is_done = true;
    throw;
  }
  is_done = true;
  for (std::future<void>& other : others) other.get();
  latency.streams = streams;
  return latency;
}

}  // namespace tachy
