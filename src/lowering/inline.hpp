// For whatever must dissolve into the loop around it, so that accumulators stay in registers.
#pragma once

#ifdef __CUDACC__
#define TACHY_INLINE __device__ __forceinline__
#define TACHY_UNROLL _Pragma("unroll")
#else
#define TACHY_INLINE [[gnu::always_inline]] inline
#define TACHY_UNROLL _Pragma("GCC unroll 32")
#endif
