#include "ops/stack.hpp"

#include "base/error.hpp"
#include "ops/copy.hpp"

namespace tachy::ops {
namespace {

template <class List>
List without_axis(List list, std::size_t axis) {
  list.erase(list.begin() + static_cast<std::ptrdiff_t>(axis));
  return list;
}

Placement slice_placement(const Shape& whole, std::size_t axis, std::int64_t position) {
  const Strides strides = row_major_strides(whole);
  return {without_axis(strides, axis), position * strides[axis]};
}

}  // namespace

Tensor stack(const TensorType& type, std::span<const Tensor> slices, std::int64_t axis) {
  const std::size_t along = normalize_axis(axis, type.shape.size() + 1);
  Shape shape = type.shape;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(along), std::ssize(slices));
  Tensor whole(type.type, shape);
  for (std::int64_t position = 0; position < std::ssize(slices); ++position) {
    const Tensor& slice = slices[position];
    if (type_of(slice) != type) {
      fail_invalid("expected {} every time, found {}", format_type(type),
                   format_type(type_of(slice)));
    }
    if (slice.size() == 0) continue;
    copy_block(type.shape, slice, {row_major_strides(type.shape)}, whole,
               slice_placement(shape, along, position));
  }
  return whole;
}

Tensor unstack(const Tensor& whole, std::int64_t axis, std::int64_t position) {
  const std::size_t along = normalize_axis(axis, whole.shape().size());
  Tensor slice(whole.type(), without_axis(whole.shape(), along));
  if (slice.size() != 0)
    copy_strided(whole, slice_placement(whole.shape(), along, position), slice);
  return slice;
}

}  // namespace tachy::ops
