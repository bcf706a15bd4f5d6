#include "base/interruption.hpp"

#include <utility>

namespace tachy {
namespace {

thread_local InterruptionScope* innermost_scope = nullptr;

}  // namespace

InterruptionScope::InterruptionScope(void (*check)())
    : check_(check), outer_(std::exchange(innermost_scope, this)) {}

InterruptionScope::~InterruptionScope() { innermost_scope = outer_; }

void allow_interruption() {
  constexpr std::chrono::milliseconds interval(100);
  InterruptionScope* const scope = innermost_scope;
  if (scope == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - scope->checked_ < interval) return;
  scope->checked_ = now;
  scope->check_();
}

}  // namespace tachy
