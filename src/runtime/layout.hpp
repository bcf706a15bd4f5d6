// Where a tensor's elements lie is only ever a list of strides over its logical axes. NHWC, a slice
// of channels and an attention head are all such lists, so most data movement becomes arithmetic on
// them. The stride of an axis of size one means nothing, and nothing here looks at it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/shape.hpp"

namespace tachy {

/// A permutation of the axes, from the outermost in memory to the innermost.
using AxisOrder = std::vector<std::size_t>;

AxisOrder row_major_order(std::size_t rank);

/// `order` with `axis` moved to the innermost place.
AxisOrder with_innermost(AxisOrder order, std::size_t axis);

/// The order that `strides` are in; axes of size one come first.
AxisOrder order_of(const Shape& shape, const Strides& strides);

Strides dense_strides(const Shape& shape, const AxisOrder& order);

/// The one stride that walks through `axes`, outermost first, if there is one; 0 if they hold a
/// single element.
std::optional<std::int64_t> merged_stride(const Shape& shape, const Strides& strides,
                                          std::span<const std::size_t> axes);

/// Strides that show the same elements, in the same logical order, under the shape `target`.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides,
                                        const Shape& target);

/// What a kernel needs of a tensor's strides, and the order to use when it must be laid out anew.
class Layout {
 public:
  /// Any strides.
  static Layout any(AxisOrder order) { return {std::move(order), 0, false}; }

  /// The innermost axis is contiguous.
  static Layout lines(AxisOrder order) { return {std::move(order), 1, false}; }

  /// A matrix: the `inner` innermost axes are contiguous rows, an equal distance apart.
  static Layout rows(AxisOrder order, std::size_t inner = 1) {
    return {std::move(order), inner, true};
  }

  /// NHWC and its kin: a row of channels for each pixel.
  static Layout pixels(std::size_t rank) { return rows(with_innermost(row_major_order(rank), 1)); }

  static Layout row_major(std::size_t rank) { return rows(row_major_order(rank), rank); }

  [[nodiscard]] const AxisOrder& order() const { return order_; }
  [[nodiscard]] bool admits(const Shape& shape, const Strides& strides) const;

  /// The distance between the rows of a matrix that this layout admits; 0 if it has only one.
  [[nodiscard]] std::int64_t row_stride(const Shape& shape, const Strides& strides) const;

 private:
  Layout(AxisOrder order, std::size_t inner, bool even_rows);

  [[nodiscard]] std::span<const std::size_t> outer_axes() const {
    return std::span(order_).first(order_.size() - inner_);
  }

  AxisOrder order_;
  std::size_t inner_;
  bool even_rows_;
};

}  // namespace tachy
