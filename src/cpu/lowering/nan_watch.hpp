#pragma once

#include <atomic>

#include "base/error.hpp"

namespace tachy::cpu {

/// No integer code stands for a NaN, and any that took its place would pass for a result. Tasks
/// cannot throw, so they leave word here for the end of their loop.
class NanWatch {
 public:
  void add(bool lost_nan) {
    if (lost_nan) lost_nan_.store(true, std::memory_order_relaxed);
  }

  void check() const {
    if (!lost_nan_.load(std::memory_order_relaxed)) return;
    fail_invalid("a NaN reached an integer layer, which has no code for it; check the inputs");
  }

 private:
  std::atomic<bool> lost_nan_ = false;
};

}  // namespace tachy::cpu
