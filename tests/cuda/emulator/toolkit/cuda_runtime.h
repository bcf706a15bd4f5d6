// What nvcc gives device code, as plain C++.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include <cuda_runtime_api.h>

#include "cuda/emulator/grid.hpp"

#define __global__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#ifdef __clang__
#define TACHY_NO_UNROLL _Pragma("nounroll")
#else
#define TACHY_NO_UNROLL
#endif
#define TACHY_COUNT_MAC() ++::tachy::emulator::issued_macs

using tachy::emulator::blockDim;
using tachy::emulator::blockIdx;
using tachy::emulator::threadIdx;

struct alignas(8) uint2 {
  unsigned x, y;
};

template <class T>
struct alignas(16) FourLanes {
  T x, y, z, w;
};

using uint4 = FourLanes<unsigned>;
using int4 = FourLanes<int>;
using float4 = FourLanes<float>;

inline void __syncthreads() { tachy::emulator::wait_for_block(); }

inline float __shfl_xor_sync(unsigned mask, float value, int distance) {
  if (mask != 0xFFFF'FFFFU) tachy::emulator::fault("only whole warps shuffle here");
  return tachy::emulator::exchange_in_warp(value, distance);
}

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline int __float_as_int(float x) { return std::bit_cast<int>(x); }
inline float __fmaf_rn(float a, float b, float c) { return std::fma(a, b, c); }
inline float __fsqrt_rn(float x) { return std::sqrt(x); }
inline unsigned __umulhi(unsigned a, unsigned b) {
  return static_cast<unsigned>(std::uint64_t{a} * b >> 32U);
}

inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((std::uint64_t{high} << 32U | low) >> std::min(shift, 32U));
}

cudaError_t launch_emulated(const cudaLaunchConfig_t& config, std::function<void()> thread);

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  return launch_emulated(*config, [=] { kernel(arguments...); });
}
