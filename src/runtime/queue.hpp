// An accelerator, as the runtime sees it. Work that is added to a queue is done in order, some time
// before the next `wait` returns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/backend.hpp"

namespace tachy {

/// Work whose addresses are fixed, so that all of it starts with one call. Its queue must outlive
/// it.
class Recording {
 public:
  Recording() = default;
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  virtual ~Recording() = default;

  /// Does the work and waits for it. Gives the milliseconds of each part, by the device's clock.
  virtual void replay(std::span<double> part_ms) = 0;
};

/// What an accelerator's peaks are measured by. Each loop fills the device, and waits for it.
struct Probes {
  std::string title;
  int compute_capability = 0;
  std::vector<PeakLoop> peaks;
  /// Reads far more than the caches hold, so many times, and gives the bytes.
  std::function<std::int64_t(std::int64_t rounds)> stream;
};

/// Used by one thread at a time. Memory outlives the queue that gave it, and serves every other.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// The host's is pinned: the device reads and writes it without the host's help.
  [[nodiscard]] virtual std::shared_ptr<std::byte> allocate(Space space, std::int64_t bytes) = 0;

  /// Copies from the other space to `space`. Only pinned memory may be used in a recording.
  virtual void transfer(Space space, std::byte* target, const std::byte* source,
                        std::int64_t bytes) = 0;

  /// Keeps the work that `parts` add, instead of doing it.
  [[nodiscard]] virtual std::unique_ptr<Recording> record(
      std::span<const std::function<void()>> parts) = 0;

  virtual void wait() = 0;

  /// What a plugin adds its work to: a `cudaStream_t`.
  [[nodiscard]] virtual void* handle() = 0;

  /// They use this queue.
  [[nodiscard]] virtual Probes probes() = 0;
};

}  // namespace tachy
