#include "cpu/lowering/panels.hpp"

#include <algorithm>
#include <vector>

#include <fmt/core.h>

#include "base/arithmetic.hpp"
#include "cpu/kernels/coded_interface.hpp"
#include "cpu/lowering/cost.hpp"

namespace tachy::cpu {
namespace {

Tensor as_floats(const KernelSet& kernels, const Filters& filters, const Tensor& weights) {
  if (weights.type() == DataType::float32) return weights;
  if (weights.type() != DataType::float16) {
    return filters.narrow->widened(DataType::float32, weights, filters.depth_first ? 1 : 0);
  }
  Tensor floats(DataType::float32, weights.shape());
  kernels.coded->convert({{const_cast<std::byte*>(weights.bytes().data()), 0, {DataType::float16}},
                          {floats.mutable_bytes().data(), 0, {}},
                          1,
                          element_count(weights.shape())});
  return floats;
}

/// Packs the panel that starts at `first_column`.
void pack_panel(const KernelSet& kernels, const PlainMatrix& matrix, std::int64_t first_column,
                std::int64_t width, float* panel) {
  const std::int64_t columns = std::min(width, matrix.columns - first_column);
  if (columns < width) std::fill_n(panel, matrix.depth * width, 0.0F);
  const float* source = matrix.data + first_column * matrix.column_stride;
  if (matrix.column_stride == 1 || columns == 1) {
    kernels.copy_rows({source, matrix.depth_stride, panel, width, matrix.depth, columns});
  } else {
    kernels.transpose({source, matrix.column_stride, panel, width, columns, matrix.depth});
  }
}

}  // namespace

void pack_panels(const KernelSet& kernels, const PlainMatrix& matrix, std::int64_t width,
                 float* panels) {
  for (std::int64_t column = 0; column < matrix.columns; column += width) {
    pack_panel(kernels, matrix, column, width, panels + column * matrix.depth);
  }
}

void pack_filter_panel(const KernelSet& kernels, const Filters& filters, const float* plain,
                       std::int64_t width, std::int64_t index, float* panel, float* buffer) {
  const auto& [value, groups, columns, channels, taps, depth_first, narrow] = filters;
  const std::int64_t per_group = divide_up(columns, width);
  const PlainMatrix matrix{plain + index / per_group * columns * filters.depth(), filters.depth(),
                           columns, depth_first ? columns : 1, depth_first ? 1 : filters.depth()};
  pack_panel(kernels, matrix, index % per_group * width, width, taps == 1 ? panel : buffer);
  if (taps == 1) return;
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    kernels.copy_rows({buffer + tap * width, taps * width, panel + tap * channels * width, width,
                       channels, width});
  }
}

Address pack_floats(StepBuilder& step, const KernelSet& kernels, const Filters& filters,
                    std::string packing, std::int64_t bytes, Packer packer) {
  packing += filters.scales_key();
  return step.pack(filters.value, std::move(packing), bytes,
                   [=, packer = std::move(packer), &kernels](const Tensor& plain, std::byte* packed,
                                                             ThreadPool& pool) {
                     packer(as_floats(kernels, filters, plain), packed, pool);
                   });
}

Address pack_filters(StepBuilder& step, const KernelSet& kernels, const Filters& filters,
                     std::int64_t width) {
  const auto packer = [=, &kernels](const Tensor& plain, std::byte* packed, ThreadPool& pool) {
    const float* weights = plain.values<float>().data();
    const std::int64_t size = filters.depth() * width;
    std::vector<float> buffers(filters.taps == 1 ? 0
                                                 : static_cast<std::size_t>(size * pool.size()));
    pool.parallel_for(filters.packed_size(width) / size, [&](std::int64_t index, int thread) {
      pack_filter_panel(kernels, filters, weights, width, index,
                        reinterpret_cast<float*>(packed) + index * size,
                        buffers.empty() ? nullptr : buffers.data() + thread * size);
    });
  };
  return pack_floats(
      step, kernels, filters,
      fmt::format("cpu panels of {}, {} groups, {} taps, {} first", width, filters.groups,
                  filters.taps, filters.depth_first ? "depth" : "columns"),
      filters.packed_size(width) * float_bytes, packer);
}

}  // namespace tachy::cpu
