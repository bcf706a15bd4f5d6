#include "cpu/lowering/matrix_product.hpp"

#include <utility>

#include "cpu/lowering/row_product.hpp"

namespace tachy::cpu {
namespace {

Matrices read_matrices(StepBuilder& step, const Graph& graph, ValueId value, bool last_innermost,
                       const Shape& batch, bool transposed) {
  const Shape& shape = graph.shape(value);
  const AxisOrder order =
      with_innermost(row_major_order(shape.size()), shape.size() - (last_innermost ? 1 : 2));
  Matrices matrices = Matrices::batched(step.read(value, Layout::lines(order)), shape, batch);
  if (transposed) std::swap(matrices.row_stride, matrices.column_stride);
  return matrices;
}

}  // namespace

Matrices read_left(StepBuilder& step, const Graph& graph, const MatrixProduct& product) {
  return read_matrices(step, graph, product.left, !product.transpose_left, product.sizes.batch,
                       product.transpose_left);
}

RightOperand::RightOperand(StepBuilder& step, const KernelSet& kernels, const ProductKernel& tile,
                           const Graph& graph, const MatrixProduct& product)
    : kernels_(&kernels),
      tile_(tile),
      depth_(product.sizes.depth),
      columns_(product.sizes.columns) {
  // Packing transposes at no extra cost, so either axis may be the contiguous one.
  const Strides strides = step.strides(product.right);
  matrices_ = read_matrices(step, graph, product.right, strides[strides.size() - 2] != 1,
                            product.sizes.batch, product.transpose_right);
  const std::int64_t size = depth_ * round_up(columns_, tile.columns);
  panels_ = step.thread_scratch(size * float_bytes);
  step.count_macs(checked_multiply(element_count(product.sizes.batch) * product.sizes.rows, size));
}

double RightOperand::cycles(const KernelSet& kernels, const ProductKernel& tile, const Site& site,
                            const MatrixProduct& product) {
  const ops::ProductSizes& sizes = product.sizes;
  const double each = product_cycles(kernels, tile, sizes.rows, sizes.depth, sizes.columns) +
                      vector_cycles(kernels, sizes.depth * sizes.columns, 4) +
                      vector_cycles(kernels, sizes.rows * sizes.columns,
                                    stage_operations(epilogue_stages(site.graph, site.layer())));
  return each * static_cast<double>(element_count(sizes.batch));
}

void RightOperand::pack(const Frame& frame, int thread, std::int64_t batch) const {
  pack_panels(
      *kernels_,
      {matrices_.at(frame, batch), depth_, columns_, matrices_.row_stride, matrices_.column_stride},
      tile_.columns, frame.at(panels_, thread));
}

void RightOperand::multiply(const Frame& frame, int thread, const float* rows, std::int64_t stride,
                            std::int64_t count, const Destination& to,
                            std::int64_t first_row) const {
  multiply_rows(tile_, rows, stride, count, depth_, frame.at(panels_, thread), columns_, to,
                first_row);
}

}  // namespace tachy::cpu
