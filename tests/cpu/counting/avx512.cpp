#include "cpu/counting/emulated_avx512.hpp"

// The emulation must come first.
#include "cpu/counting/counting.hpp"
#include "cpu/counting/emulated_amx.hpp"
#include "cpu/kernels/kernel_set.hpp"
#include "cpu/kernels/matrix_unit.hpp"
#include "cpu/simd/avx512.hpp"

namespace tachy::test {

struct EmulatedAvx512 : Counting<cpu::Avx512> {
  static constexpr bool fuses = false;  // SIMDe rounds the product too.
};

struct EmulatedAvx512Amx : Counting<cpu::Avx512Vnni> {
  static constexpr const char* name = "avx512amx";
  using Matrix = EmulatedAmx;
};

constinit const cpu::KernelSet counting_avx512 = cpu::KernelsOf<EmulatedAvx512>::set;
constinit const cpu::DotKernels counting_avx512vnni =
    cpu::DotsOf<Counting<cpu::Avx512Vnni>>::kernels;
constinit const cpu::MatrixKernels counting_avx512amx =
    cpu::MatrixUnitOf<EmulatedAvx512Amx>::kernels;

}  // namespace tachy::test
