#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/shape.hpp"

namespace tachy::ops {

/// Visits a shape in row-major order, a row at a time, in several strided tensors at once. Axes
/// that all of them cross evenly are merged, so that rows are as long as they can be.
///
///     for (RowWalk row(shape, {a, b}); !row.done(); row.advance()) ...
class RowWalk {
 public:
  /// One Strides per tensor.
  RowWalk(const Shape& shape, const std::vector<Strides>& strides);

  [[nodiscard]] bool done() const { return done_; }
  void advance();

  [[nodiscard]] std::int64_t length() const { return axes_.back().size; }

  /// Where this row starts in a tensor, and how far apart its elements lie there.
  [[nodiscard]] std::int64_t offset(std::size_t tensor) const { return offsets_[tensor]; }
  [[nodiscard]] std::int64_t step(std::size_t tensor) const { return axes_.back().steps[tensor]; }

  /// The number of elements in the rows before this one.
  [[nodiscard]] std::int64_t position() const { return position_; }

 private:
  struct Axis {
    std::int64_t size = 1;
    std::vector<std::int64_t> steps;  // per tensor
    std::int64_t index = 0;
  };

  std::vector<Axis> axes_;
  std::vector<std::int64_t> offsets_;
  std::int64_t position_ = 0;
  bool done_;
};

/// Strides that read a dense tensor of `shape` as if it had the shape `target`.
Strides strides_within(const Shape& shape, const Shape& target);

/// Walks `shape` in dense tensors that broadcast to it.
RowWalk walk_broadcast(const Shape& shape, std::span<const Tensor> tensors);

}  // namespace tachy::ops
