#include "ops/gather.hpp"

#include <cstring>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "ops/copy.hpp"
#include "ops/elements.hpp"
#include "ops/operands.hpp"
#include "ops/row_walk.hpp"

namespace tachy::ops {
namespace {

std::vector<std::int64_t> checked_indices(const Tensor& indices, std::int64_t size) {
  std::vector<std::int64_t> positions = load_all<std::int64_t>(indices);
  for (std::int64_t& position : positions) position = checked_index(position, size);
  return positions;
}

}  // namespace

std::int64_t checked_index(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size) {
    fail_invalid("index {} is out of range for an axis of size {}", index, size);
  }
  return index < 0 ? index + size : index;
}

AxisRange Gather::range(const Shape& data) const {
  const std::size_t along = normalize_axis(axis, data.size());
  return {data, along, along + 1};
}

void Gather::declare(Fields& fields) { fields("axis", axis); }

Inferred Gather::infer(Operands inputs) const {
  const Operand& data = input_at(inputs, 0);
  const Operand& indices = input_at(inputs, 1);
  expect_type(indices, TypeClass::index, "the indices");
  Shape shape = data.shape;
  const auto along = shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(range(shape).first));
  shape.insert(along, indices.shape.begin(), indices.shape.end());
  return one_output(data.type, std::move(shape));
}

void Gather::evaluate(Inputs inputs, Outputs outputs) const {
  const AxisRange along = range(inputs[0].shape());
  copy_picked(inputs[0], along.first, checked_indices(inputs[1], along.size), {}, outputs[0]);
}

void GatherElements::declare(Fields& fields) { fields("axis", axis); }

Inferred GatherElements::infer(Operands inputs) const {
  const Operand& data = input_at(inputs, 0);
  const Operand& indices = input_at(inputs, 1);
  expect_type(indices, TypeClass::index, "the indices");
  expect_rank(indices, data.shape.size(), "the indices");
  const std::size_t along = normalize_axis(axis, data.shape.size());
  for (std::size_t other = 0; other < data.shape.size(); ++other) {
    if (other != along && indices.shape[other] > data.shape[other]) {
      fail_invalid("the indices {} are larger than the data {} on axis {}",
                   format_shape(indices.shape), format_shape(data.shape), other);
    }
  }
  return one_output(data.type, indices.shape);
}

void GatherElements::evaluate(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const std::size_t along = normalize_axis(axis, shape.size());
  const std::vector<std::int64_t> positions = checked_indices(inputs[1], shape[along]);
  Strides strides = row_major_strides(shape);
  const std::int64_t indexed_stride = std::exchange(strides[along], 0);
  const std::byte* in = inputs[0].bytes().data();
  std::byte* out = outputs[0].mutable_bytes().data();
  with_element_size(inputs[0].type(), [&](auto size) {
    for (RowWalk row(outputs[0].shape(), {strides}); !row.done(); row.advance()) {
      for (std::int64_t index = 0; index < row.length(); ++index) {
        const std::int64_t to = row.position() + index;
        const std::int64_t from =
            row.offset(0) + index * row.step(0) + positions[to] * indexed_stride;
        std::memcpy(out + to * size, in + from * size, size);
      }
    }
  });
}

}  // namespace tachy::ops
