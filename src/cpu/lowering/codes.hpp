// Tensors that are kept as codes, as tactics see them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/coded_interface.hpp"
#include "lowering/filters.hpp"
#include "runtime/tactic.hpp"

namespace tachy::cpu {

/// What a ledger calls the unit that a kernel multiplies in, unless it is the vector unit.
inline std::string_view unit_of(const CodedProductKernel& kernel) {
  return kernel.is_matrix() ? "cpu.matrix" : "";
}

inline std::int64_t code_bytes(const Grid& grid) {
  if (grid.code == DataType::uint8) return 1;
  return grid.is_narrow() ? 2 : 4;
}

/// The element that lies `offset` elements on.
inline CodedRows advanced(CodedRows rows, std::int64_t offset) {
  rows.data = static_cast<std::byte*>(rows.data) + offset * code_bytes(rows.grid);
  return rows;
}

/// A tensor as one matrix, of its grid's codes or of floats.
struct CodedMatrix {
  Address address;
  std::int64_t row_stride = 0;
  Grid grid;

  static CodedMatrix read(StepBuilder& step, const Graph& graph, ValueId value,
                          const Layout& layout) {
    return read(step, graph, value, layout, graph.values[value].grid);
  }

  static CodedMatrix read(StepBuilder& step, const Graph& graph, ValueId value,
                          const Layout& layout, const Grid& grid) {
    return of(step.read(value, layout, grid), graph.shape(value), layout);
  }

  static CodedMatrix write(StepBuilder& step, const Graph& graph, ValueId value,
                           const Layout& layout) {
    return of(step.write(value, layout, graph.values[value].grid), graph.shape(value), layout);
  }

  static CodedMatrix of(const Placement& placement, const Shape& shape, const Layout& layout) {
    return {placement.address, layout.row_stride(shape, placement.strides), placement.grid};
  }

  [[nodiscard]] CodedRows from_row(const Frame& frame, std::int64_t row = 0) const {
    return advanced({frame.at<void>(address), row_stride, grid}, row * row_stride);
  }
};

/// For a step that multiplies nothing.
inline void declare_precision(StepBuilder& step, const Grid& grid) {
  if (grid.is_narrow()) step.declare({precision_type(grid), DataType::float32, DataType::float32});
}

}  // namespace tachy::cpu
