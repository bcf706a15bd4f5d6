// The tactics of the CPU back end, but for those in coded_tactics.hpp. The file that defines one
// explains it.
#pragma once

#include <optional>

#include "cpu/kernels/interface.hpp"
#include "runtime/tactic.hpp"

namespace tachy::cpu {

using Offer = std::optional<Proposal>;

Offer propose_direct_conv(const Site& site, const KernelSet& kernels, const ProductKernel& tile);
Offer propose_clipped_conv(const Site& site, const KernelSet& kernels, const ProductKernel& tile);
Offer propose_stem_conv(const Site& site, const KernelSet& kernels, const ProductKernel& tile);
Offer propose_winograd_conv(const Site& site, const KernelSet& kernels, const WinogradKernels& form,
                            const ProductKernel& tile);
Offer propose_depthwise_conv(const Site& site, const KernelSet& kernels);
Offer propose_transposed_conv(const Site& site, const KernelSet& kernels,
                              const ProductKernel& tile);
Offer propose_grouped_conv(const Site& site, const KernelSet& kernels);
Offer propose_transposed_grouped_conv(const Site& site, const KernelSet& kernels);
Offer propose_banded_convs(const Site& site, const KernelSet& kernels);

Offer propose_packed_matmul(const Site& site, const KernelSet& kernels, const ProductKernel& tile);
Offer propose_merged_matmuls(const Site& site, const KernelSet& kernels, const ProductKernel& tile);
Offer propose_batched_matmul(const Site& site, const KernelSet& kernels, const ProductKernel& tile);
Offer propose_attention(const Site& site, const KernelSet& kernels, const ProductKernel& tile);
Offer propose_recurrent(const Site& site, const KernelSet& kernels, const ProductKernel& tile);

Offer propose_pool(const Site& site, const KernelSet& kernels);
Offer propose_nearest_resize(const Site& site, const KernelSet& kernels);
Offer propose_resize(const Site& site, const KernelSet& kernels);
Offer propose_grid_sample(const Site& site, const KernelSet& kernels);
Offer propose_softmax(const Site& site, const KernelSet& kernels);
Offer propose_layer_norm(const Site& site, const KernelSet& kernels);
Offer propose_group_norm(const Site& site, const KernelSet& kernels);
Offer propose_local_response(const Site& site, const KernelSet& kernels);
Offer propose_reduce(const Site& site, const KernelSet& kernels);
Offer propose_arg_extreme(const Site& site, const KernelSet& kernels);
Offer propose_select(const Site& site, const KernelSet& kernels);
Offer propose_comparison(const Site& site, const KernelSet& kernels);
Offer propose_cast(const Site& site, const KernelSet& kernels);
Offer propose_elementwise(const Site& site, const KernelSet& kernels);
Offer propose_gather(const Site& site, const KernelSet& kernels);

Kernel lower_copy(const KernelSet& kernels, const TensorType& type, const Placement& source,
                  const Placement& target);

}  // namespace tachy::cpu
