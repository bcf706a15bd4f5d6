// Every conversion of layout, and what is left of a Concat: rows copied where both sides run the
// same way, and squares transposed where they do not.

#include "cpu/lowering/cost.hpp"
#include "cpu/tactics/tactics.hpp"
#include "runtime/loop_nest.hpp"

namespace tachy::cpu {
namespace {

/// Moves `rows` by `columns` elements at each position of `outer`.
struct BlockCopy {
  void (*move)(const RowBlock&);
  Address source;
  Address target;
  LoopNest outer;
  LoopNest::Loop rows;
  LoopNest::Loop columns;
  std::int64_t target_stride;
  double cycles;

  void operator()(const Frame& frame) const {
    // The longer side is cut, into pieces that fill whole cache lines.
    constexpr std::int64_t unit = 256;
    const bool cut_rows = rows.count >= columns.count;
    const LoopNest::Loop& cut = cut_rows ? rows : columns;
    const std::int64_t pieces = divide_up(cut.count, unit);
    parallel_ranges(frame.pool(), outer.count() * pieces, cycles, [&](Range range, int /*thread*/) {
      for (std::int64_t index = range.first; index < range.end(); ++index) {
        const Range piece = Range::block(cut.count, unit, pieces, index % pieces);
        const auto offset = [&](std::size_t tensor) {
          return outer.offset(index / pieces, tensor) + piece.first * cut.strides[tensor];
        };
        move({frame.at(source) + offset(0), rows.strides[0], frame.at(target) + offset(1),
              target_stride, cut_rows ? piece.count : rows.count,
              cut_rows ? columns.count : piece.count});
      }
    });
  }
};

std::optional<std::size_t> contiguous_loop(const LoopNest& nest, std::size_t tensor) {
  for (std::size_t index = 0; index < nest.loops().size(); ++index) {
    if (nest.loops()[index].strides[tensor] == 1) return index;
  }
  return std::nullopt;
}

}  // namespace

Kernel lower_copy(const KernelSet& kernels, const TensorType& type, const Placement& source,
                  const Placement& target) {
  if (size_of(type.type) != sizeof(float)) {
    return [=](const Frame& frame) {
      copy_strided(type, frame.at<std::byte>(source.address), source.strides,
                   frame.at<std::byte>(target.address), target.strides);
    };
  }

  const double cycles = vector_cycles(kernels, element_count(type.shape), 6);
  LoopNest nest(type.shape, order_of(type.shape, target.strides), {source.strides, target.strides});
  // Without a line that is contiguous in the source, each element is a row of its own.
  const auto line = contiguous_loop(nest, 0);
  const bool usable = line && contiguous_loop(nest, 1);
  const LoopNest::Loop columns = usable ? nest.take(*line) : LoopNest::Loop{1, {1, 1}};
  const bool straight = columns.strides[1] == 1;
  const LoopNest::Loop rows = straight ? nest.take_rows() : nest.take_innermost();
  return BlockCopy{straight ? kernels.copy_rows : kernels.transpose,
                   source.address,
                   target.address,
                   nest,
                   rows,
                   columns,
                   straight ? rows.strides[1] : columns.strides[1],
                   cycles};
}

}  // namespace tachy::cpu
