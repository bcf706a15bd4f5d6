// What this thread's floating-point mode does, found out by arithmetic.
#pragma once

#include <bit>
#include <cstdint>

namespace tachy::test {

inline bool flushes_denormals() {
  const volatile float tiny = 1e-20F;
  const volatile float denormal = 1e-40F;
  const volatile float huge = 1e30F;
  return std::bit_cast<std::uint32_t>(tiny * tiny) == 0 && denormal * huge == 0;
}

inline bool rounds_upward() {
  const volatile float tiny = 1e-20F;
  const volatile float sum = 1 + tiny;
  return sum > 1;
}

}  // namespace tachy::test
