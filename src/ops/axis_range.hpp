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

  std::size_t first;
  std::size_t last;
  std::int64_t outer;
  std::int64_t size;
  std::int64_t inner;
};

}  // namespace tachy::ops
