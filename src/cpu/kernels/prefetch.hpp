#pragma once

#include <cstdint>

#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

/// Brings the next weights into the second-level cache at an even pace, so that cold weights cost a
/// product no time. The address is an integer, since it may run past the end of the weights.
class Prefetch {
 public:
  TACHY_INLINE Prefetch(const void* first, std::int64_t step)
      : address_(reinterpret_cast<std::uintptr_t>(first)),
        step_(static_cast<std::uintptr_t>(smaller(step, cache_line))) {}

  TACHY_INLINE void advance() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 2);
    address_ += step_;
  }

 private:
  static constexpr std::int64_t cache_line = 64;

  std::uintptr_t address_;
  std::uintptr_t step_;
};

}  // namespace tachy::cpu
