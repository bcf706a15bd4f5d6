#include "cpu/isa/kernel_sets.hpp"
#include "cpu/kernels/dot_kernels.hpp"
#include "cpu/simd/neon.hpp"

namespace tachy::cpu {

constinit const DotKernels neondot_kernels = DotsOf<NeonDot>::kernels;

}  // namespace tachy::cpu
