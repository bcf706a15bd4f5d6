// libjpeg and libpng report an error by `longjmp`. Here it becomes an exception.
#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>

#include "base/error.hpp"

namespace tachy {

class LongJump {
 public:
  /// The jump runs no destructor, so `calls` must own nothing while it is inside the library.
  template <class Calls>
  void guard(const char* format, const Calls& calls) {
    if (setjmp(target_) != 0) fail_invalid("unreadable {}: {}", format, message_.data());
    calls();
  }

  [[noreturn]] void fail(const char* message) {
    std::snprintf(message_.data(), message_.size(), "%s", message);
    std::longjmp(target_, 1);
  }

 private:
  std::jmp_buf target_{};
  std::array<char, 256> message_{};
};

}  // namespace tachy
