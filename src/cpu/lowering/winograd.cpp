#include "cpu/lowering/winograd.hpp"

#include <algorithm>
#include <vector>

#include <fmt/core.h>

namespace tachy::cpu {
namespace {

Address pack_winograd(StepBuilder& step, const KernelSet& kernels, const WinogradKernels& form,
                      const ProductKernel& tile, const Filters& filters, std::int64_t count) {
  const auto packer = [=, &kernels](const Tensor& plain, std::byte* packed, ThreadPool& pool) {
    const float* weights = plain.values<float>().data();
    const std::int64_t panels = divide_up(filters.columns, tile.columns);
    const std::int64_t size = filters.channels * tile.columns;
    const std::int64_t room = filters.taps * size;
    std::vector<float> buffers(static_cast<std::size_t>(2 * room * pool.size()));
    pool.parallel_for(panels, [&](std::int64_t index, int thread) {
      float* taps = buffers.data() + 2 * room * thread;
      pack_filter_panel(kernels, filters, weights, tile.columns, index, taps, taps + room);
      form.transform_weights(taps, size, reinterpret_cast<float*>(packed) + index * size,
                             panels * size);
    });
  };
  // The transform rounds differently with and without fused multiply-adds.
  return pack_floats(
      step, kernels, filters,
      fmt::format("{} winograd {}, panels of {}", kernels.name, form.tile, tile.columns),
      count * float_bytes, packer);
}

/// An odd number of cache lines, so that the positions of a tile fall into different cache sets.
std::int64_t spread_over_sets(std::int64_t words) { return (divide_up(words, 16) | 1) * 16; }

}  // namespace

bool suits_winograd(const Convolution& conv) {
  const auto suits = [](const ops::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return conv.rank == 4 && conv.filters.groups == 1 && suits(conv.y) && suits(conv.x);
}

WinogradSizes::WinogradSizes(const Convolution& conv, const WinogradKernels& form,
                             std::int64_t per_word)
    : positions(std::int64_t{form.tile + 2} * (form.tile + 2)),
      tiles_across(divide_up(conv.x.output, form.tile)),
      tiles_down(divide_up(conv.y.output, form.tile)),
      tiles(conv.images * tiles_down * tiles_across),
      depth(divide_up(conv.filters.channels, per_word)),
      columns(conv.filters.columns) {}

WinogradSchedule::WinogradSchedule(const WinogradSizes& sizes, std::int64_t tile_rows,
                                   std::int64_t panel_width, std::int64_t vector_width, int threads)
    : panels(divide_up(sizes.columns, panel_width)),
      tile_stride(round_up(sizes.depth, vector_width)) {
  const std::int64_t position_bytes = sizes.positions * float_bytes;
  const std::int64_t weight_bytes = sizes.weight_words(panel_width) * float_bytes;
  const std::int64_t row_tiles = divide_up(sizes.tiles, tile_rows);
  // Each block reads all weights. Small ones come from cache and suit a block that stays there
  // too; large ones must meet enough tiles to pay for their trip.
  const std::int64_t fitting = cache_budget / position_bytes / (sizes.depth + sizes.columns);
  const std::int64_t wanted =
      std::max<std::int64_t>(fitting, weight_bytes <= 2 * cache_budget ? 18 : 64);
  blocks = std::clamp<std::int64_t>((sizes.tiles + wanted * 3 / 4) / wanted, 1, row_tiles);

  shared = threads > 1 && blocks < threads && panels >= threads;
  if (!shared) blocks = std::min(round_up(blocks, threads), row_tiles);
  const std::int64_t group_bytes = divide_up(sizes.tiles, blocks) * position_bytes * panel_width;
  groups = divide_up(panels, std::max<std::int64_t>(2, 2 * cache_budget / group_bytes));
  if (shared) groups = std::min(round_up(groups, threads), panels);

  longest_block = divide_up(row_tiles, blocks) * tile_rows;
  group_width = divide_up(panels, groups) * panel_width;
  input_stride = spread_over_sets(longest_block * tile_stride);
  product_stride = spread_over_sets(longest_block * group_width);
}

FloatPositions::FloatPositions(StepBuilder& step, const KernelSet& kernels,
                               const WinogradKernels& form, const ProductKernel& kernel,
                               const Convolution& conv)
    : tile(kernel),
      sizes(conv, form),
      weights(pack_winograd(step, kernels, form, tile, conv.filters,
                            sizes.weight_words(tile.columns))) {
  step.count_macs(checked_multiply(sizes.tiles, sizes.weight_words(tile.columns)));
}

void FloatPositions::multiply(const float* const* table, const PositionProduct& product) const {
  multiply_panels(tile,
                  {.rows = table,
                   .row_count = product.tiles,
                   .taps = 1,
                   .depth = product.depth,
                   .offset = product.offset,
                   .panel = product.panels,
                   .next_panel = product.afterwards},
                  product.columns, {.data = product.sums, .stride = product.sum_stride});
}

}  // namespace tachy::cpu
