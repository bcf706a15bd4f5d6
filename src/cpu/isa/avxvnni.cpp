#include "cpu/isa/kernel_sets.hpp"
#include "cpu/kernels/dot_kernels.hpp"
#include "cpu/simd/avx2.hpp"

namespace tachy::cpu {

constinit const DotKernels avxvnni_kernels = DotsOf<AvxVnni>::kernels;

}  // namespace tachy::cpu
