// Each is defined in a file of its own, compiled for that instruction set, and only on its own
// architecture. They are constants, so nothing runs before the CPU has been asked what it has.
#pragma once

#include "cpu/kernels/coded_interface.hpp"

namespace tachy::cpu {

extern const KernelSet portable_kernels;
extern const KernelSet avx2_kernels;
extern const KernelSet avx512_kernels;
extern const KernelSet neon_kernels;

extern const DotKernels avxvnni_kernels;
extern const DotKernels avx512vnni_kernels;
extern const DotKernels neonfp16_kernels;
extern const DotKernels neondot_kernels;

extern const MatrixKernels avx512amx_kernels;

}  // namespace tachy::cpu
