#include "runtime/streams.hpp"

#include <algorithm>

#include <unistd.h>

#include "base/error.hpp"

namespace tachy {

Streams::Streams(int threads, int count) : process_(::getpid()) {
  if (count < 1 || count > threads) {
    fail_invalid("expected 1 to {} streams, since each needs a thread, found {}", threads, count);
  }
  holders_ = std::vector<std::atomic<std::thread::id>>(static_cast<std::size_t>(count));
  pools_.resize(holders_.size());
  std::ranges::generate(pools_, [&] { return std::make_shared<LazyThreadPool>(threads / count); });
}

std::size_t Streams::take() {
  expect_no_endless_wait();
  const std::uint32_t ticket = arrived_++;
  // The difference is signed, since the counts wrap round and later callers may finish first.
  for (std::uint32_t seen = finished_; static_cast<std::int32_t>(ticket - seen) >= count();
       seen = finished_) {
    finished_.wait(seen);
  }
  // From the first, so that a lone caller warms only one stream's plans and memory.
  for (std::size_t stream = 0;; stream = (stream + 1) % holders_.size()) {
    std::thread::id nobody;
    if (holders_[stream].compare_exchange_strong(nobody, std::this_thread::get_id())) return stream;
  }
}

void Streams::give_back(std::size_t stream) {
  holders_[stream] = std::thread::id();
  ++finished_;
  finished_.notify_all();
}

void Streams::expect_no_endless_wait() {
  // Read first: a thread of this process makes it busy only after it has set `process_`.
  const bool is_busy = arrived_ != finished_;
  if (const int process = ::getpid(); process_ != process) {
    if (is_busy) {
      fail_invalid("the process was forked while a session was running; make a new one here");
    }
    process_ = process;
  }
  const auto is_mine = [](const auto& holder) { return holder == std::this_thread::get_id(); };
  if (std::ranges::any_of(holders_, is_mine)) {
    fail_invalid("a running session cannot call itself, or another session of its pool");
  }
}

}  // namespace tachy
