#include "cpu/isa/kernel_sets.hpp"
#include "cpu/kernels/dot_kernels.hpp"
#include "cpu/simd/neon.hpp"

namespace tachy::cpu {

constinit const DotKernels neonfp16_kernels = DotsOf<NeonFp16>::kernels;

}  // namespace tachy::cpu
