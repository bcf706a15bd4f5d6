#include "cuda/gpu.hpp"
#include "cuda/lowering/walk.hpp"
#include "cuda/tactics/tactics.hpp"

namespace tachy::cuda {
namespace {

/// Of no more axes than a kernel has loops and columns.
Launch copy_launch(const Frame& frame, DataType type, const Shape& shape, const Placement& source,
                   const Placement& target) {
  Walk walk(shape, row_major_order(shape.size()));
  walk.add(shape, source);
  walk.add(shape, target);
  // Other types may hold any bits, which arithmetic on floats would not keep.
  if (type != DataType::float32)
    return CopyLaunch{walk.rows(), walk.columns(), static_cast<int>(size_of(type)),
                      walk.view(frame, 0), walk.view(frame, 1)};
  return ElementwiseLaunch{walk.columns(), walk.view(frame, 0), {walk.rows(), walk.view(frame, 1)}};
}

}  // namespace

Kernel lower_copy(const TensorType& type, const Placement& source, const Placement& target) {
  expect_within_reach(type.shape, source.strides);
  expect_within_reach(type.shape, target.strides);
  LoopNest outer(type.shape, order_of(type.shape, target.strides),
                 {source.strides, target.strides});
  Shape shape;
  std::array sides{Placement{source.address, {}, source.grid},
                   Placement{target.address, {}, target.grid}};
  while (!outer.loops().empty() && shape.size() <= most_loops) {
    const LoopNest::Loop loop = outer.take_innermost();
    shape.insert(shape.begin(), loop.count);
    for (std::size_t side = 0; side < sides.size(); ++side)
      sides.at(side).strides.insert(sides.at(side).strides.begin(), loop.strides[side]);
  }
  return [=, type = type.type](const Frame& frame) {
    for (std::int64_t position = 0; position < outer.count(); ++position) {
      std::array moved = sides;
      for (std::size_t side = 0; side < sides.size(); ++side) {
        moved.at(side).address.byte_offset +=
            outer.offset(position, side) *
            static_cast<std::int64_t>(size_of(sides.at(side).stored(type)));
      }
      gpu_of(frame).launch(copy_launch(frame, type, shape, moved[0], moved[1]));
    }
  };
}

}  // namespace tachy::cuda
