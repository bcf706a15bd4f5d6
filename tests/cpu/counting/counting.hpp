// A twin of each instruction set that runs the same kernels on the same tiles, and counts the lanes
// of every multiply-accumulate.
#pragma once

#include <cstdint>

#include "cpu/kernels/interface.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::test {

/// Not a std::atomic, whose functions the twins would each compile for their own set.
inline std::int64_t issued_macs = 0;

template <class Simd>
struct Counting : Simd {
  using Float = typename Simd::Float;

  TACHY_INLINE static Float multiply_accumulate(Float a, Float b, Float sum) {
    __atomic_fetch_add(&issued_macs, Simd::width, __ATOMIC_RELAXED);
    return Simd::multiply_accumulate(a, b, sum);
  }
};

extern const cpu::KernelSet counting_portable;
extern const cpu::KernelSet counting_avx2;
extern const cpu::KernelSet counting_avx512;  ///< Emulated, so any CPU runs it.
extern const cpu::KernelSet counting_neon;

}  // namespace tachy::test
