// Cutting work into tasks for the thread pool.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.hpp"
#include "base/thread_pool.hpp"

namespace tachy::cpu {

struct Range {
  std::int64_t first = 0;
  std::int64_t count = 0;

  /// Piece `index` of `pieces` nearly equal pieces of [0, total).
  static Range piece(std::int64_t total, std::int64_t pieces, std::int64_t index) {
    const std::int64_t first = total * index / pieces;
    return {first, total * (index + 1) / pieces - first};
  }

  /// The same, cut only at multiples of `unit`.
  static Range block(std::int64_t total, std::int64_t unit, std::int64_t pieces,
                     std::int64_t index) {
    const Range units = piece(divide_up(total, unit), pieces, index);
    return {units.first * unit, std::min(units.count * unit, total - units.first * unit)};
  }

  [[nodiscard]] std::int64_t end() const { return first + count; }
};

/// Into how many tasks to cut `cycles` of work that has `most` independent pieces: none so small
/// that handing it over costs more than it saves, and a few for each thread, so that one that is
/// held up can be relieved.
inline std::int64_t task_count(double cycles, std::int64_t most, int threads) {
  constexpr double smallest_task = 8000;
  if (threads == 1) return 1;
  const auto worthwhile =
      static_cast<std::int64_t>(std::min(cycles / smallest_task, 4.0 * threads));
  const std::int64_t tasks = std::clamp<std::int64_t>(worthwhile, 1, most);
  return tasks > threads ? tasks / threads * threads : tasks;
}

/// Calls `work(range, thread)` on pieces of [0, total), which takes about `cycles` in all.
template <class Work>
void parallel_ranges(ThreadPool& pool, std::int64_t total, double cycles, const Work& work) {
  const std::int64_t tasks = task_count(cycles, total, pool.size());
  pool.parallel_for(tasks, [&](std::int64_t task, int thread) {
    work(Range::piece(total, tasks, task), thread);
  });
}

}  // namespace tachy::cpu
