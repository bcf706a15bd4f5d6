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

std::optional<MatrixProduct> MatrixProduct::of(const Site& site) {
  const Node& node = site.layer().main();
  const auto* gemm = node.op->as<ops::Gemm>();
  const auto* matmul = node.op->as<ops::MatMul>();
  if (gemm == nullptr && matmul == nullptr) return std::nullopt;
  const Shape& left = site.graph.shape(node.inputs[0]);
  const Shape& right = site.graph.shape(node.inputs[1]);
  if (!is_float32(site.graph, node.inputs[0]) || right.size() < 2) return std::nullopt;
  if (gemm == nullptr) {
    return MatrixProduct{
        node.inputs[0],  node.inputs[1],   false, false, ops::MatMul::sizes(left, right),
        &matmul->narrow, &matmul->rounding};
  }
  if (gemm->beta != 1 && node.inputs.size() > 2 && node.inputs[2] != no_value) return std::nullopt;
  return MatrixProduct{node.inputs[0],    node.inputs[1],           gemm->transpose_a,
                       gemm->transpose_b, gemm->sizes(left, right), &gemm->narrow,
                       &gemm->rounding};
}

std::optional<MatrixProduct> MatrixProduct::batched(const Site& site) {
  auto product = of(site);
  if (!product || has_weight_matrix(site.graph, site.layer().main()) ||
      site.graph.shape(product->left).size() < 2 || !is_float32(site.graph, product->right) ||
      product->rounding->scope != ops::RowRounding::Scope::none) {
    return std::nullopt;
  }
  return product;
}

Matrices MatrixProduct::read_left(StepBuilder& step, const Graph& graph) const {
  return read_matrices(step, graph, left, !transpose_left, sizes.batch, transpose_left);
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
