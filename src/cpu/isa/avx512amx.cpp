#include "cpu/isa/kernel_sets.hpp"
#include "cpu/kernels/matrix_unit.hpp"
#include "cpu/simd/amx.hpp"

namespace tachy::cpu {

constinit const MatrixKernels avx512amx_kernels = MatrixUnitOf<Avx512Amx>::kernels;

}  // namespace tachy::cpu
