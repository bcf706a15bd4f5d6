// The tactics of INT8, INT16 and FP16 layers. The file that defines one explains it.
#pragma once

#include "cpu/lowering/coded_weights.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {

Offer propose_coded_conv(const Site& site, const KernelSet& kernels, const WeightProofs& proofs,
                         const CodedProductKernel& tile);
Offer propose_coded_depthwise(const Site& site, const KernelSet& kernels,
                              const WeightProofs& proofs);
Offer propose_integer_winograd(const Site& site, const KernelSet& kernels,
                               const WeightProofs& proofs, const IntegerWinogradKernels& form,
                               const CodedProductKernel& tile);
Offer propose_half_winograd(const Site& site, const KernelSet& kernels, int form,
                            const ProductKernel& tile);

Offer propose_coded_matmul(const Site& site, const KernelSet& kernels, const WeightProofs& proofs,
                           const CodedProductKernel& tile);
Offer propose_merged_coded_matmuls(const Site& site, const KernelSet& kernels,
                                   const WeightProofs& proofs, const CodedProductKernel& tile);

Offer propose_integer_sums(const Site& site, const KernelSet& kernels, const WeightProofs& proofs,
                           const CodedProductKernel& tile);

Offer propose_coded_pool(const Site& site, const KernelSet& kernels);

}  // namespace tachy::cpu
