#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lowering/codes.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "ops/conv.hpp"
#include "ops/conv_transpose.hpp"

namespace tachy::cpu {

/// A product's result and its operands in memory.
class ResultAxes : public ResultShape {
 public:
  ResultAxes(const Graph& graph, const Layer& layer) : ResultShape(graph, layer) {}

  [[nodiscard]] Matrices read(StepBuilder& step, ValueId operand) const {
    return matrices(step.read(operand, layout()), aligned(operand));
  }

  [[nodiscard]] Matrices write(StepBuilder& step, ValueId output) const {
    return matrices(step.write(output, layout()), shape());
  }

  /// The same as codes, for a result that is one matrix.
  [[nodiscard]] CodedMatrix read_codes(StepBuilder& step, ValueId operand) const {
    return CodedMatrix::of(step.read(operand, layout(), graph().values[operand].grid),
                           aligned(operand), layout());
  }

  [[nodiscard]] CodedMatrix write_codes(StepBuilder& step, ValueId output) const {
    return CodedMatrix::write(step, graph(), output, layout());
  }

 private:
  [[nodiscard]] Layout layout() const {
    const AxisOrder order = with_innermost(row_major_order(shape().size()), column_axis());
    return is_batched() ? Layout::lines(order) : Layout::rows(order);
  }

  [[nodiscard]] Matrices matrices(const Placement& placement, const Shape& of) const {
    if (is_batched()) return Matrices::batched(placement, of, {shape().begin(), shape().end() - 2});
    return {placement.address, layout().row_stride(of, placement.strides),
            of[column_axis()] == 1 ? 0 : 1};
  }
};

}  // namespace tachy::cpu
