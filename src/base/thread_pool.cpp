#include "base/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <span>
#include <system_error>
#include <thread>
#include <vector>

#include <unistd.h>

#include "base/cpu_count.hpp"
#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "base/task_shares.hpp"

namespace tachy {
namespace {

// Longer than the gap between two layers, far shorter than the gap between two camera frames.
constexpr std::chrono::microseconds spin_time{500};

// How often a worker looks whether it shares its CPU; moving takes some 20 microseconds.
constexpr std::chrono::milliseconds placement_interval{2};

/// Waits a few microseconds at most for `ready`, then offers the CPU to whoever else needs it.
template <class Ready>
bool spin_briefly(const Ready& ready) {
  for (int attempt = 0; attempt < 256; ++attempt) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");  // To most Arm cores, `yield` is no pause at all.
#endif
  }
  std::this_thread::yield();
  return false;
}

/// Stores only a change, so that the cache line stays with its readers.
void note_cpu(std::atomic<int>& noted) {
  const int cpu = sched_getcpu();
  if (noted.load(std::memory_order_relaxed) != cpu) noted.store(cpu, std::memory_order_relaxed);
}

/// If they are enough, and not all. It reads files, which a worker that starts late would do in the
/// middle of a run.
std::optional<Affinity> big_cores_for(int threads) {
  const Affinity allowed = Affinity::of_this_thread();
  const Affinity big = allowed.big_cores();
  return big.count() < allowed.count() && big.count() >= threads ? std::optional(big)
                                                                 : std::nullopt;
}

}  // namespace

class ThreadPool::Workers {
 public:
  explicit Workers(int threads) : shares_(threads), cpus_(static_cast<std::size_t>(threads)) {
    for (std::atomic<int>& cpu : cpus_) cpu = -1;
    if (threads > 1) big_cores_ = big_cores_for(threads);
    try {
      for (int thread = 1; thread < threads; ++thread) {
        threads_.emplace_back([this, thread] { serve(thread); });
      }
    } catch (const std::system_error& error) {
      stop();
      throw Error(ErrorKind::out_of_memory,
                  fmt::format("cannot start {} threads: {}", threads, error.what()));
    }
  }

  [[nodiscard]] bool are_in_this_process() const { return getpid() == process_; }

  void stop() {
    latest_.stopping.store(true);
    sleep_.alarm.fetch_add(1);
    sleep_.alarm.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void run(std::int64_t count, Body body) {
    note_cpu(cpus_[0]);
    const std::int64_t begin = latest_.end.load(std::memory_order_relaxed);
    const TaskShares::Loop loop{begin, begin + count};
    latest_.body = body;
    latest_.begin.store(loop.begin, std::memory_order_relaxed);
    latest_.end.store(loop.end);
    wake_one();

    work(loop, 0);
    while (!spin_briefly([&] { return shares_.is_done(loop); })) {
    }
  }

  /// It is asked after every step, so it writes only if it must.
  bool take_overflow() {
    return overflowed_.load(std::memory_order_relaxed) &&
           overflowed_.exchange(false, std::memory_order_relaxed);
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// All that a spinning worker needs in order to start, on one cache line.
  struct alignas(false_sharing_range) LatestLoop {
    std::atomic<std::int64_t> begin{0};
    std::atomic<std::int64_t> end{0};
    std::atomic<bool> stopping{false};
    Body body;  ///< Read only by a thread that holds a task, so never while it changes.
  };

  struct alignas(false_sharing_range) Sleep {
    std::atomic<int> sleepers{0};
    std::atomic<std::uint32_t> alarm{0};  ///< The futex.
  };

  void serve(int thread) {
    const FloatMode mode(FloatMode::Denormals::flush);
    if (big_cores_) big_cores_->apply();
    std::int64_t served = 0;
    Clock::time_point placed;
    while (true) {
      wait_for_loop_after(served);
      if (latest_.stopping.load()) return;
      if (const auto now = Clock::now(); now > placed + placement_interval) {
        leave_shared_cpu(static_cast<std::size_t>(thread));
        placed = now;
      }
      served = latest_.end.load();
      // If this is the beginning of a later loop already, it is not below `served`.
      const std::int64_t begin = latest_.begin.load(std::memory_order_relaxed);
      if (begin < served) work({begin, served}, thread);
    }
  }

  void work(TaskShares::Loop loop, int thread) noexcept {
    TaskShares::Cursor cursor{thread};
    std::int64_t previous = -1;
    while (const auto index = shares_.claim(loop, cursor)) {
      latest_.body(*index, thread, std::exchange(previous, *index));
      if (take_overflow_flag()) overflowed_.store(true, std::memory_order_relaxed);
      shares_.count_finished(thread);
    }
  }

  void wait_for_loop_after(std::int64_t served) {
    const auto is_called = [&] { return latest_.end.load() != served || latest_.stopping.load(); };
    const auto deadline = Clock::now() + spin_time;
    while (!spin_briefly(is_called)) {
      if (Clock::now() < deadline) continue;
      const std::uint32_t alarm = sleep_.alarm.load();
      sleep_.sleepers.fetch_add(1);
      if (!is_called()) sleep_.alarm.wait(alarm);
      sleep_.sleepers.fetch_sub(1);
      // Waking a thread takes microseconds. Each wakes two more, so the caller pays for only one.
      if (is_called()) {
        wake_one();
        wake_one();
      }
    }
  }

  void wake_one() {
    if (sleep_.sleepers.load() == 0) return;
    sleep_.alarm.fetch_add(1);
    sleep_.alarm.notify_one();
  }

  // Linux sometimes wakes a worker on its waker's CPU, and then leaves the two to take turns there
  // for a second while another CPU idles. The worker steps aside, and is as free afterwards as
  // before.
  void leave_shared_cpu(std::size_t thread) {
    const auto read = [](const std::atomic<int>& cpu) {
      return cpu.load(std::memory_order_relaxed);
    };
    const auto earlier = std::span(cpus_).first(thread);
    if (std::ranges::find(earlier, sched_getcpu(), read) != earlier.end()) {
      const Affinity allowed = Affinity::of_this_thread();
      Affinity unused = allowed;
      for (const std::atomic<int>& cpu : earlier) unused.remove(read(cpu));
      if (unused.count() > 0) {
        unused.apply();
        allowed.apply();
      }
    }
    note_cpu(cpus_[thread]);
  }

  LatestLoop latest_;
  Sleep sleep_;
  TaskShares shares_;
  std::vector<std::atomic<int>> cpus_;  ///< Where each thread was last seen.
  std::optional<Affinity> big_cores_;
  std::vector<std::thread> threads_;
  pid_t process_ = getpid();
  std::atomic<bool> overflowed_{false};
};

ThreadPool::ThreadPool(int threads) : size_(threads) {
  TACHY_ASSERT(threads >= 1);
  workers_ = std::make_unique<Workers>(threads);
}

ThreadPool::~ThreadPool() {
  if (workers_->are_in_this_process()) {
    workers_->stop();
  } else {
    // After a fork the workers do not exist: the caller has done all tasks, and cannot join them.
    [[maybe_unused]] const auto* abandoned = workers_.release();
  }
}

void ThreadPool::run(std::int64_t count, Body body) {
  // Numbers run on through all loops, and must not overflow.
  TACHY_ASSERT(std::in_range<std::uint32_t>(count));
  runner_ ? runner_(count, body) : workers_->run(count, body);
}

bool ThreadPool::take_overflow_flags() {
  const bool in_a_loop = workers_->take_overflow();
  return take_overflow_flag() || in_a_loop;
}

}  // namespace tachy
