#include "cpu/counting/counting.hpp"
#include "cpu/kernels/dot_kernels.hpp"
#include "cpu/simd/neon.hpp"

namespace tachy::test {

constinit const cpu::DotKernels counting_neondot = cpu::DotsOf<Counting<cpu::NeonDot>>::kernels;

}  // namespace tachy::test
