// The products' inner operations with nothing around them, and a plain read of memory. Results go
// to a sink, so that the compiler keeps the work.
#pragma once

#include "cuda/kernels/multipliers.cuh"

namespace tachy::cuda {

template <class Number>
TACHY_INLINE void probe_cuda_cores(const PeakLaunch& probe) {
  constexpr int chains = 8;
  Number sums[chains];
  TACHY_UNROLL for (int chain = 0; chain < chains; ++chain) sums[chain] =
      static_cast<Number>(thread_in_block() + chain);
  // Zero, but not to the compiler; a sum is also a factor, so that no product can be hoisted.
  const auto factor = static_cast<Number>(probe.rounds < 0);
  for (int round = 0; round < probe.rounds; ++round) {
    TACHY_UNROLL for (int step = 0; step < probe_macs<false> / chains; ++step) {
      TACHY_UNROLL for (Number& sum : sums) sum = multiply_accumulate(sum, factor, sum);
    }
  }
  Number total = 0;
  TACHY_UNROLL for (const Number sum : sums) total += sum;
  static_cast<Number*>(probe.sink)[thread_in_grid()] = total;
}

template <class Number>
TACHY_INLINE void probe_tensor_cores(const PeakLaunch& probe) {
  using Of = Fragments<Number>;
  using Sum = typename Of::Sum;
  shared_at<unsigned>(0)[thread_in_block()] = 0;
  __syncthreads();
  typename Of::Left left;
  typename Of::Right right;
  nvcuda::wmma::load_matrix_sync(left, shared_at<Number>(0), fragment_side);
  nvcuda::wmma::load_matrix_sync(right, shared_at<Number>(0), fragment_side);
  // They start apart, or the compiler would take them for one.
  typename Of::Sums sums[probe_fragments];
  TACHY_UNROLL for (int index = 0; index < probe_fragments; ++index)
      nvcuda::wmma::fill_fragment(sums[index], static_cast<Sum>(index));
  for (int round = 0; round < probe.rounds; ++round) {
    TACHY_UNROLL for (auto& some : sums) nvcuda::wmma::mma_sync(some, left, right, some);
  }
  Sum total = 0;
  TACHY_UNROLL for (const auto& some : sums) {
    TACHY_UNROLL for (int index = 0; index < Of::Sums::num_elements; ++index) total +=
        some.x[index];
  }
  static_cast<Sum*>(probe.sink)[thread_in_grid()] = total;
}

__global__ void __launch_bounds__(probe_threads)
    peak_kernel(const __grid_constant__ PeakLaunch probe) {
  if (probe.multiplier == Multiplier::floats) probe_cuda_cores<float>(probe);
  if (probe.multiplier == Multiplier::integers) probe_cuda_cores<int>(probe);
  if (probe.multiplier == Multiplier::halves) probe_tensor_cores<__half>(probe);
  if (probe.multiplier == Multiplier::bytes) probe_tensor_cores<signed char>(probe);
}

__global__ void __launch_bounds__(probe_threads)
    stream_kernel(const __grid_constant__ StreamLaunch stream) {
  unsigned seen = 0;
  for (int index = thread_in_grid(); index < stream.chunks;
       index += stream.blocks * probe_threads) {
    const uint4 chunk = static_cast<const uint4*>(stream.memory)[index];
    seen ^= chunk.x ^ chunk.y ^ chunk.z ^ chunk.w;
  }
  static_cast<unsigned*>(stream.sink)[thread_in_grid()] = seen;
}

}  // namespace tachy::cuda
