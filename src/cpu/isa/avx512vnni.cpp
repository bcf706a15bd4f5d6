#include "cpu/isa/kernel_sets.hpp"
#include "cpu/kernels/dot_kernels.hpp"
#include "cpu/simd/avx512.hpp"

namespace tachy::cpu {

constinit const DotKernels avx512vnni_kernels = DotsOf<Avx512Vnni>::kernels;

}  // namespace tachy::cpu
