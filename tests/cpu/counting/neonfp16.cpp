#include "cpu/counting/counting.hpp"
#include "cpu/kernels/dot_kernels.hpp"
#include "cpu/simd/neon.hpp"

namespace tachy::test {

constinit const cpu::DotKernels counting_neonfp16 = cpu::DotsOf<Counting<cpu::NeonFp16>>::kernels;

}  // namespace tachy::test
