#include "ops/row_walk.hpp"

#include <algorithm>
#include <utility>

namespace tachy::ops {

RowWalk::RowWalk(const Shape& shape, const std::vector<Strides>& strides)
    : offsets_(strides.size()), done_(element_count(shape) == 0) {
  axes_.push_back({.steps = offsets_});
  for (std::size_t index = 0; index < shape.size(); ++index) {
    if (shape[index] == 1) continue;
    Axis axis{.size = shape[index]};
    for (const Strides& tensor : strides) axis.steps.push_back(tensor[index]);
    const auto continues = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * axis.size;
    };
    if (axes_.back().size == 1 || std::ranges::equal(axes_.back().steps, axis.steps, continues)) {
      axis.size *= axes_.back().size;
      axes_.pop_back();
    }
    axes_.push_back(std::move(axis));
  }
}

void RowWalk::advance() {
  position_ += length();
  for (auto axis = axes_.rbegin() + 1; axis != axes_.rend(); ++axis) {
    const std::int64_t move = axis->index + 1 < axis->size ? 1 : -axis->index;
    axis->index += move;
    for (std::size_t tensor = 0; tensor < offsets_.size(); ++tensor) {
      offsets_[tensor] += move * axis->steps[tensor];
    }
    if (axis->index != 0) return;
  }
  done_ = true;
}

Strides strides_within(const Shape& shape, const Shape& target) {
  return broadcast_strides(shape, row_major_strides(shape), target);
}

RowWalk walk_broadcast(const Shape& shape, std::span<const Tensor> tensors) {
  std::vector<Strides> strides;
  for (const Tensor& tensor : tensors) strides.push_back(strides_within(tensor.shape(), shape));
  return {shape, strides};
}

}  // namespace tachy::ops
