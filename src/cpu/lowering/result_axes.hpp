#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lowering/codes.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "ops/conv.hpp"
#include "ops/conv_transpose.hpp"

namespace tachy::cpu {

inline bool is_convolution(const Node& node) {
  return node.op->as<ops::Conv>() != nullptr || node.op->as<ops::ConvTranspose>() != nullptr;
}

/// How the axes of a product's result divide into batch, rows and columns.
class ResultAxes {
 public:
  ResultAxes(const Graph& graph, const Layer& layer)
      : graph_(&graph),
        shape_(graph.shape(layer.main().outputs[0])),
        convolution_(is_convolution(layer.main())),
        batched_(!convolution_ && !has_weight_matrix(graph, layer.main())) {}

  /// An operand must vary along all of the row axes or none.
  [[nodiscard]] bool can_read(ValueId operand) const {
    const Shape shape = aligned(operand);
    const std::int64_t rows = element_count(shape) / shape[column_axis()];
    return batched_ || rows == 1 || rows == element_count(shape_) / shape_[column_axis()];
  }

  [[nodiscard]] Matrices read(StepBuilder& step, ValueId operand) const {
    return matrices(step.read(operand, layout()), aligned(operand));
  }

  [[nodiscard]] Matrices write(StepBuilder& step, ValueId output) const {
    return matrices(step.write(output, layout()), shape_);
  }

  /// The same as codes, for a result that is one matrix.
  [[nodiscard]] CodedMatrix read_codes(StepBuilder& step, ValueId operand) const {
    return CodedMatrix::of(step.read(operand, layout(), graph_->values[operand].grid),
                           aligned(operand), layout());
  }

  [[nodiscard]] CodedMatrix write_codes(StepBuilder& step, ValueId output) const {
    return CodedMatrix::write(step, *graph_, output, layout());
  }

  /// Whether every row has the same values of it.
  [[nodiscard]] bool is_one_row(ValueId operand) const {
    const Shape shape = aligned(operand);
    return element_count(shape) == shape[column_axis()];
  }

  [[nodiscard]] bool fills_columns(ValueId operand) const {
    return aligned(operand)[column_axis()] == shape_[column_axis()];
  }

 private:
  [[nodiscard]] std::size_t column_axis() const { return convolution_ ? 1 : shape_.size() - 1; }

  [[nodiscard]] Layout layout() const {
    const AxisOrder order = with_innermost(row_major_order(shape_.size()), column_axis());
    return batched_ ? Layout::lines(order) : Layout::rows(order);
  }

  [[nodiscard]] Shape aligned(ValueId operand) const {
    Shape shape = graph_->shape(operand);
    shape.insert(shape.begin(), shape_.size() - shape.size(), 1);
    return shape;
  }

  [[nodiscard]] Matrices matrices(const Placement& placement, const Shape& shape) const {
    if (batched_) return Matrices::batched(placement, shape, {shape_.begin(), shape_.end() - 2});
    return {placement.address, layout().row_stride(shape, placement.strides),
            shape[column_axis()] == 1 ? 0 : 1};
  }

  const Graph* graph_;
  Shape shape_;
  bool convolution_;
  bool batched_;
};

}  // namespace tachy::cpu
