#include "cpu/simd/avx2.hpp"

#include "cpu/counting/counting.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace tachy::test {

constinit const cpu::KernelSet counting_avx2 = cpu::KernelsOf<Counting<cpu::Avx2>>::set;
constinit const cpu::DotKernels counting_avxvnni = cpu::DotsOf<Counting<cpu::AvxVnni>>::kernels;

}  // namespace tachy::test
