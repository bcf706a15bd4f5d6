// Rows times a constant weight matrix. Merged, several such layers that read the same rows, such as
// the query, key and value projections, run as one product: the rows are fetched once, and threads
// meet once.

#include "cpu/lowering/matrix_product.hpp"
#include "cpu/lowering/row_product.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {
namespace {

std::optional<MatrixProduct> weighted_product(const Site& site) {
  auto product = MatrixProduct::of(site);
  if (!product || !has_weight_matrix(site.graph, site.layer().main()) ||
      product->rounding->scope != ops::RowRounding::Scope::none) {
    return std::nullopt;
  }
  return product;
}

RowProduct::Weighted weights_of(const Site& site, const MatrixProduct& product) {
  return {&site.layer(),
          {.value = product.right,
           .columns = product.sizes.columns,
           .channels = product.sizes.depth,
           .depth_first = !product.transpose_right,
           .narrow = product.narrow}};
}

Proposal propose_shared_rows(const Site& site, const KernelSet& kernels, const ProductKernel& tile,
                             const MatrixProduct& first,
                             const std::vector<RowProduct::Weighted>& layers) {
  const Shape& shape = site.graph.shape(first.left);
  const std::int64_t depth = first.sizes.depth;
  const std::int64_t rows = element_count(shape) / depth;
  const Layout layout =
      Layout::rows(first.transpose_left ? AxisOrder{1, 0} : row_major_order(shape.size()));

  const auto lower = [=, left = first.left, &kernels](StepBuilder& step) -> Kernel {
    const Matrices input = read_matrix(step, site.graph, left, layout);
    const RowProduct product(step, kernels, tile, site.graph, layers, rows, depth);
    return [=](const Frame& frame) {
      product.run(frame, [&](Range block, const float** table, int /*thread*/) {
        point_to_rows(table, input.at(frame) + block.first * input.row_stride, input.row_stride,
                      block.count);
      });
    };
  };
  Proposal proposal{.lower = lower};
  for (const auto& layer : layers) {
    proposal.cycles += RowProduct::cycles(kernels, tile, site.graph, layer, rows);
  }
  proposal.cycles -=
      static_cast<double>(layers.size() - 1) * vector_cycles(kernels, rows * depth, 1);
  return proposal;
}

}  // namespace

Offer propose_packed_matmul(const Site& site, const KernelSet& kernels, const ProductKernel& tile) {
  const auto product = weighted_product(site);
  if (!product) return std::nullopt;
  return propose_shared_rows(site, kernels, tile, *product, {weights_of(site, *product)});
}

Offer propose_merged_matmuls(const Site& site, const KernelSet& kernels,
                             const ProductKernel& tile) {
  const auto first = weighted_product(site);
  if (!first) return std::nullopt;
  std::vector layers{weights_of(site, *first)};
  std::vector<std::size_t> siblings;
  for (const std::size_t index : site.connections.consumers(first->left)) {
    if (index <= site.index || layers.size() == RowProduct::most_layers) continue;
    const auto other = weighted_product(site.at(index));
    // A sibling runs early, so it may need nothing else that is computed.
    const auto computed = [&](ValueId id) { return !site.graph.values[id].constant; };
    if (other && other->left == first->left && other->transpose_left == first->transpose_left &&
        computed(other->left) &&
        std::ranges::count_if(site.at(index).layer().inputs(), computed) == 1) {
      layers.push_back(weights_of(site.at(index), *other));
      siblings.push_back(index);
    }
  }
  if (siblings.empty()) return std::nullopt;
  Proposal proposal = propose_shared_rows(site, kernels, tile, *first, layers);
  proposal.also_covers = std::move(siblings);
  proposal.runs_first = true;
  return proposal;
}

}  // namespace tachy::cpu
