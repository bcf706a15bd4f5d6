#include "cpu/counting/emulated_avx512.hpp"

// The emulation must come first.
#include "cpu/counting/counting.hpp"
#include "cpu/kernels/kernel_set.hpp"
#include "cpu/simd/avx512.hpp"

namespace tachy::test {

constinit const cpu::KernelSet counting_avx512 = cpu::KernelsOf<Counting<cpu::Avx512>>::set;
constinit const cpu::DotKernels counting_avx512vnni =
    cpu::DotsOf<Counting<cpu::Avx512Vnni>>::kernels;

}  // namespace tachy::test
