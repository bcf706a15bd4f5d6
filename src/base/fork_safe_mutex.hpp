// A child of `fork` has only the thread that called it, so a mutex that another thread held stays
// locked there for ever, over data that is half changed. `fork` waits until none of these is held.
#pragma once

#include <mutex>

namespace tachy {

/// For what threads share. Its holder must not fork, nor wait for a thread that may.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

}  // namespace tachy
