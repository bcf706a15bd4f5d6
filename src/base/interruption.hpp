// Lets a host language stop long work. The command needs none of this, since Ctrl-C kills it;
// Python only notes the signal, and must be asked.
#pragma once

#include <chrono>

namespace tachy {

/// While it lives, `allow_interruption` on this thread calls `check`, at most ten times a second.
/// What that throws ends the work.
class InterruptionScope {
 public:
  explicit InterruptionScope(void (*check)());
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;
  ~InterruptionScope();

 private:
  friend void allow_interruption();

  void (*check_)();
  InterruptionScope* outer_;
  std::chrono::steady_clock::time_point checked_ = std::chrono::steady_clock::now();
};

/// For each round of a loop whose length the user sets.
void allow_interruption();

}  // namespace tachy
