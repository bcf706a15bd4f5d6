// A twin of each instruction set that runs the same kernels on the same tiles, and counts the lanes
// of every multiply-accumulate.
#pragma once

#include <cstdint>

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::test {

/// Not a std::atomic, whose functions the twins would each compile for their own set.
inline std::int64_t issued_macs = 0;

template <class Simd>
struct Counting : Simd {
  using Float = typename Simd::Float;
  using Int = typename Simd::Int;

  TACHY_INLINE static Float multiply_accumulate(Float a, Float b, Float sum) {
    __atomic_fetch_add(&issued_macs, Simd::width, __ATOMIC_RELAXED);
    return Simd::multiply_accumulate(a, b, sum);
  }

  TACHY_INLINE static Int multiply_accumulate_shorts(Int values, Int weights, Int sum) {
    __atomic_fetch_add(&issued_macs, Simd::width, __ATOMIC_RELAXED);
    return Simd::multiply_accumulate_shorts(values, weights, sum);
  }

  template <class Dot, int Lane>
  TACHY_INLINE static typename Dot::Sum dot(typename Dot::Quad quad, typename Dot::Weights weights,
                                            typename Dot::Sum sum) {
    __atomic_fetch_add(&issued_macs, Dot::macs, __ATOMIC_RELAXED);
    return Simd::template dot<Dot, Lane>(quad, weights, sum);
  }
};

extern const cpu::KernelSet counting_portable;
extern const cpu::KernelSet counting_avx2;
extern const cpu::KernelSet counting_avx512;  ///< Emulated, so any CPU runs it.
extern const cpu::KernelSet counting_neon;

extern const cpu::DotKernels counting_avxvnni;
extern const cpu::DotKernels counting_avx512vnni;  ///< Emulated too.
extern const cpu::DotKernels counting_neonfp16;
extern const cpu::DotKernels counting_neondot;

}  // namespace tachy::test
