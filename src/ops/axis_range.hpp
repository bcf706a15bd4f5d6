#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/shape.hpp"

namespace tachy::ops {

/// A shape seen as [outer, size, inner], where `size` covers the axes [first, last).
struct AxisRange {
  AxisRange(std::span<const std::int64_t> shape, std::size_t first_axis, std::size_t last_axis)
      : first(first_axis),
        last(last_axis),
        outer(element_count(shape.first(first))),
        size(element_count(shape.subspan(first, last - first))),
        inner(element_count(shape.subspan(last))) {}

  /// One axis, which may count from the end.
  static AxisRange of(std::span<const std::int64_t> shape, std::int64_t axis) {
    const std::size_t index = normalize_axis(axis, shape.size());
    return {shape, index, index + 1};
  }

  /// A lane is the `size` elements, `inner` apart, that differ only along the range.
  [[nodiscard]] std::int64_t lanes() const { return outer * inner; }
  [[nodiscard]] std::int64_t lane_start(std::int64_t lane) const {
    return lane / inner * size * inner + lane % inner;
  }

  std::size_t first;
  std::size_t last;
  std::int64_t outer;
  std::int64_t size;
  std::int64_t inner;
};

}  // namespace tachy::ops
