#include "cpu/counting/emulated_avx512.hpp"

// The emulation must come first.
#include "cpu/counting/counting.hpp"
#include "cpu/kernels/kernel_set.hpp"
#include "cpu/simd/avx512.hpp"

namespace tachy::test {

struct EmulatedAvx512 : Counting<cpu::Avx512> {
  static constexpr bool fuses = false;  // SIMDe rounds the product too.
};

constinit const cpu::KernelSet counting_avx512 = cpu::KernelsOf<EmulatedAvx512>::set;
constinit const cpu::DotKernels counting_avx512vnni =
    cpu::DotsOf<Counting<cpu::Avx512Vnni>>::kernels;

}  // namespace tachy::test
