// Rows of floats times constant weights.

#include "cpu/lowering/weighted_rows.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {
namespace {

Offer propose_float_rows(const Site& site, const KernelSet& kernels, const ProductKernel& tile,
                         const std::optional<WeightedRows>& found) {
  if (!found || found->coded) return std::nullopt;
  double cycles = 0;
  for (const auto& layer : found->layers) {
    cycles += RowProduct::cycles(kernels, tile, site.graph, layer, found->rows);
  }
  return found->proposal(kernels, cycles, [=, all = *found, &kernels](StepBuilder& step) -> Kernel {
    const Matrices input = read_matrix(step, site.graph, all.left, all.layout);
    const RowProduct product(step, kernels, tile, site.graph, all.layers, all.rows, all.depth);
    return [=](const Frame& frame) {
      product.run(frame, [&](Range block, const float** table, int /*thread*/) {
        point_to_rows(table, input.at(frame) + block.first * input.row_stride, input.row_stride,
                      block.count);
      });
    };
  });
}

}  // namespace

Offer propose_packed_matmul(const Site& site, const KernelSet& kernels, const ProductKernel& tile) {
  return propose_float_rows(site, kernels, tile, WeightedRows::of(site));
}

Offer propose_merged_matmuls(const Site& site, const KernelSet& kernels,
                             const ProductKernel& tile) {
  return propose_float_rows(site, kernels, tile, WeightedRows::merged(site));
}

}  // namespace tachy::cpu
