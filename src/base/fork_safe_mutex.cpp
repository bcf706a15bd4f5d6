#include "base/fork_safe_mutex.hpp"

#include <memory>
#include <shared_mutex>

#include <pthread.h>

namespace tachy {
namespace {

/// Held shared with each of the mutexes, and exclusively over a fork.
std::shared_mutex& fork_gate() {
  static std::shared_mutex gate;
  return gate;
}

/// How many of the mutexes this thread holds; it may take the gate only once.
int& held_mutexes() {
  thread_local int count = 0;
  return count;
}

// The child's thread has a new identity, so it could not unlock the gate, and makes another.
[[gnu::constructor]] void close_gate_over_forks() {
  ::pthread_atfork([] { fork_gate().lock(); }, [] { fork_gate().unlock(); },
                   [] { std::construct_at(&fork_gate()); });
}

}  // namespace

void ForkSafeMutex::lock() {
  if (held_mutexes()++ == 0) fork_gate().lock_shared();
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  if (--held_mutexes() == 0) fork_gate().unlock_shared();
}

}  // namespace tachy
