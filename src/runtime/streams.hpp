// Threads that the calls of any number of sessions take turns on. They are divided into streams,
// each of which serves one call at a time. A caller counts as one of its stream's threads and
// sleeps until it has a stream, so no more threads are ever busy than there are here.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "base/thread_pool.hpp"

namespace tachy {

/// A pool whose workers start when they are first needed, so that planning starts no thread.
class LazyThreadPool {
 public:
  explicit LazyThreadPool(int threads) : threads_(threads) {}

  [[nodiscard]] int size() const { return threads_; }

  ThreadPool& started() {
    if (!pool_) pool_ = std::make_unique<ThreadPool>(threads_);
    return *pool_;
  }

 private:
  int threads_;
  std::unique_ptr<ThreadPool> pool_;
};

class Streams {
 public:
  /// One stream, for as long as it lives. Callers are served in the order in which they came.
  class Turn {
   public:
    explicit Turn(Streams& streams) : streams_(streams), stream_(streams.take()) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { streams_.give_back(stream_); }

    [[nodiscard]] std::size_t stream() const { return stream_; }

   private:
    Streams& streams_;
    std::size_t stream_;
  };

  /// Throws unless each stream gets a thread. Threads that are left over are not used.
  Streams(int threads, int count);

  [[nodiscard]] int count() const { return static_cast<int>(pools_.size()); }
  [[nodiscard]] int threads_each() const { return pools_.front()->size(); }
  [[nodiscard]] int threads() const { return count() * threads_each(); }

  /// Only for the holder of the stream to use.
  [[nodiscard]] const std::shared_ptr<LazyThreadPool>& pool(std::size_t stream) const {
    return pools_[stream];
  }

 private:
  std::size_t take();
  void give_back(std::size_t stream);
  void expect_no_endless_wait();

  std::vector<std::shared_ptr<LazyThreadPool>> pools_;
  // No mutex, since a fork could leave one locked.
  std::vector<std::atomic<std::thread::id>> holders_;
  std::atomic<std::uint32_t> arrived_ = 0;
  std::atomic<std::uint32_t> finished_ = 0;
  std::atomic<int> process_;
};

}  // namespace tachy
