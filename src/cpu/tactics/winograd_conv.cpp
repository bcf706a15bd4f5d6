// A 3x3 convolution of stride 1 as (m + 2)^2 independent products on transformed tiles, with 2.25
// (m = 2) or 4 (m = 4) times fewer multiplies and 1.78 or 4 times more weights.
//
// A block of tiles is transformed once. Then, for one group of output channels at a time, all
// positions are multiplied and transformed back while their results are still in cache. Threads
// take a block each if there are enough, and otherwise share one and take a group each.

#include <fmt/core.h>

#include "base/arithmetic.hpp"
#include "cpu/lowering/convolution.hpp"
#include "cpu/lowering/row_product.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {
namespace {

struct WinogradSizes {
  WinogradSizes(const Convolution& conv, const WinogradKernels& form)
      : positions(std::int64_t{form.tile + 2} * (form.tile + 2)),
        tiles_across(divide_up(conv.x.output, form.tile)),
        tiles_down(divide_up(conv.y.output, form.tile)),
        tiles(conv.images * tiles_down * tiles_across),
        channels(conv.filters.channels),
        columns(conv.filters.columns) {}

  [[nodiscard]] std::int64_t weight_count(const ProductKernel& tile) const {
    return positions * channels * round_up(columns, tile.columns);
  }

  std::int64_t positions;
  std::int64_t tiles_across;
  std::int64_t tiles_down;
  std::int64_t tiles;
  std::int64_t channels;
  std::int64_t columns;
};

/// `[position][panel][channel][panel width]`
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
      filters.pack(kernels, weights, tile.columns, index, taps, taps + room);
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
std::int64_t spread_over_sets(std::int64_t floats) { return (divide_up(floats, 16) | 1) * 16; }

class WinogradConv {
 public:
  WinogradConv(StepBuilder& step, const KernelSet& kernels, const WinogradKernels& form,
               const ProductKernel& tile, const Site& site, const Convolution& conv)
      : form_(form),
        tile_(tile),
        conv_(conv),
        sizes_(conv, form),
        input_(conv.read_pixels(step, site.graph)),
        weights_(pack_winograd(step, kernels, form, tile, conv.filters, sizes_.weight_count(tile))),
        result_(step, kernels, site.graph, site.layer()),
        panels_(divide_up(sizes_.columns, tile.columns)),
        tile_stride_(round_up(sizes_.channels, kernels.width)) {
    step.count_macs(checked_multiply(sizes_.tiles, sizes_.weight_count(tile)));
    schedule(step.threads());
    const std::int64_t longest = divide_up(divide_up(sizes_.tiles, tile.rows), blocks_) * tile.rows;
    group_width_ = divide_up(panels_, groups_) * tile.columns;
    input_stride_ = spread_over_sets(longest * tile_stride_);
    product_stride_ = spread_over_sets(longest * group_width_);
    const std::int64_t input_bytes = sizes_.positions * input_stride_ * float_bytes;
    inputs_ = shared_ ? step.shared_scratch(input_bytes) : step.thread_scratch(input_bytes);
    products_ = step.thread_scratch(sizes_.positions * product_stride_ * float_bytes);
    tables_ = step.thread_scratch(longest * std::int64_t{sizeof(float*)});
  }

  void operator()(const Frame& frame) const {
    Target target;
    result_.bind(target, frame);
    ThreadPool& pool = frame.pool();
    if (!shared_) {
      pool.parallel_for(blocks_, [&](std::int64_t index, int thread) {
        const Range tiles = block(index);
        transform_input(frame, tiles, frame.at(inputs_, thread));
        for (std::int64_t group = 0; group < groups_; ++group) {
          finish_group(frame, tiles, group, target.to, thread);
        }
      });
      return;
    }
    for (std::int64_t index = 0; index < blocks_; ++index) {
      const Range tiles = block(index);
      const std::int64_t pieces = std::min<std::int64_t>(tiles.count, 2L * pool.size());
      pool.parallel_for(pieces, [&](std::int64_t piece, int /*thread*/) {
        const Range part = Range::piece(tiles.count, pieces, piece);
        transform_input(frame, {tiles.first + part.first, part.count},
                        frame.at(inputs_, 0) + part.first * tile_stride_);
      });
      pool.parallel_for(groups_, [&](std::int64_t group, int thread) {
        finish_group(frame, tiles, group, target.to, thread);
      });
    }
  }

 private:
  void schedule(int threads) {
    const std::int64_t position_bytes = sizes_.positions * float_bytes;
    const std::int64_t weight_bytes = sizes_.weight_count(tile_) * float_bytes;
    const std::int64_t row_tiles = divide_up(sizes_.tiles, tile_.rows);
    // Each block reads all weights. Small ones come from cache and suit a block that stays there
    // too; large ones must meet enough tiles to pay for their trip.
    const std::int64_t fitting = cache_budget / position_bytes / (sizes_.channels + sizes_.columns);
    const std::int64_t wanted =
        std::max<std::int64_t>(fitting, weight_bytes <= 2 * cache_budget ? 18 : 64);
    blocks_ = std::clamp<std::int64_t>((sizes_.tiles + wanted * 3 / 4) / wanted, 1, row_tiles);

    shared_ = threads > 1 && blocks_ < threads && panels_ >= threads;
    if (!shared_) blocks_ = std::min(round_up(blocks_, threads), row_tiles);
    const std::int64_t group_bytes =
        divide_up(sizes_.tiles, blocks_) * position_bytes * tile_.columns;
    groups_ = divide_up(panels_, std::max<std::int64_t>(2, 2 * cache_budget / group_bytes));
    if (shared_) groups_ = std::min(round_up(groups_, threads), panels_);
  }

  [[nodiscard]] Range block(std::int64_t index) const {
    return Range::block(sizes_.tiles, tile_.rows, blocks_, index);
  }

  /// `visit(image, top, left, count, done)` for each run of tiles on one row.
  template <class Visit>
  void for_each_run(Range tiles, const Visit& visit) const {
    for (std::int64_t done = 0; done < tiles.count;) {
      const std::int64_t row = (tiles.first + done) / sizes_.tiles_across;
      const std::int64_t left = (tiles.first + done) % sizes_.tiles_across;
      const std::int64_t count = std::min(sizes_.tiles_across - left, tiles.count - done);
      visit(row / sizes_.tiles_down, row % sizes_.tiles_down * form_.tile, left * form_.tile, count,
            done);
      done += count;
    }
  }

  void transform_input(const Frame& frame, Range tiles, float* transformed) const {
    const ops::WindowAxis& y = conv_.y;
    const ops::WindowAxis& x = conv_.x;
    for_each_run(tiles, [&](auto image, auto top, auto left, auto count, auto done) {
      form_.transform_input(
          {y.input, x.input, top - y.pad_before, left - x.pad_before, count, sizes_.channels,
           transformed + done * tile_stride_, tile_stride_, input_stride_},
          input_.at(frame) + image * y.input * x.input * input_.row_stride, input_.row_stride, 0);
    });
  }

  void finish_group(const Frame& frame, Range tiles, std::int64_t group, const Destination& to,
                    int thread) const {
    const Range panels = Range::piece(panels_, groups_, group);
    float* products = frame.at(products_, thread);
    const auto** table = frame.at<const float*>(tables_, thread);
    point_to_rows(table, frame.at(inputs_, thread), tile_stride_, tiles.count);
    const auto panel_at = [&](std::int64_t position, std::int64_t panel) {
      return frame.at(weights_) + (position * panels_ + panel) * sizes_.channels * tile_.columns;
    };

    PanelProduct product{
        .rows = table, .row_count = tiles.count, .taps = 1, .depth = sizes_.channels};
    for (std::int64_t position = 0; position < sizes_.positions; ++position) {
      product.offset = position * input_stride_;
      product.panel = panel_at(position, panels.first);
      product.next_panel = position + 1 < sizes_.positions ? panel_at(position + 1, panels.first)
                                                           : panel_at(0, panels.end() % panels_);
      multiply_panels(tile_, product, panels.count * tile_.columns,
                      {.data = products + position * product_stride_, .stride = group_width_});
    }

    const std::int64_t first = panels.first * tile_.columns;
    const std::int64_t columns = std::min(panels.count * tile_.columns, sizes_.columns - first);
    const std::int64_t height = conv_.y.output;
    const std::int64_t width = conv_.x.output;
    for_each_run(tiles, [&](auto image, auto top, auto left, auto count, auto done) {
      form_.transform_output({height, width, top, left, count, columns,
                              products + done * group_width_, group_width_, product_stride_},
                             to, image * height * width, first);
    });
  }

  WinogradKernels form_;
  ProductKernel tile_;
  Convolution conv_;
  WinogradSizes sizes_;
  Matrices input_;
  Address weights_;
  Result result_;
  std::int64_t panels_;
  std::int64_t tile_stride_;  ///< In the transformed input.
  std::int64_t blocks_ = 1;
  std::int64_t groups_ = 1;
  bool shared_ = false;
  std::int64_t group_width_ = 0;
  std::int64_t input_stride_ = 0;  ///< From one position to the next.
  std::int64_t product_stride_ = 0;
  Scratch inputs_;
  Scratch products_;
  Scratch tables_;
};

bool suits_winograd(const ops::WindowAxis& axis) {
  return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
}

}  // namespace

Offer propose_winograd_conv(const Site& site, const KernelSet& kernels, const WinogradKernels& form,
                            const ProductKernel& tile) {
  const auto conv = Convolution::of(site);
  if (!conv || conv->rank != 4 || conv->filters.groups != 1 || !suits_winograd(conv->y) ||
      !suits_winograd(conv->x)) {
    return std::nullopt;
  }
  const WinogradSizes sizes(*conv, form);
  const double products = static_cast<double>(sizes.positions) *
                          product_cycles(kernels, tile, sizes.tiles, sizes.channels, sizes.columns);
  // Each value of a transformed tile is computed, stored and read back through the second level.
  const std::int64_t transformed =
      round_up(sizes.channels, kernels.width) + round_up(sizes.columns, kernels.width);
  const double transforms = vector_cycles(kernels, sizes.tiles * sizes.positions * transformed, 7);
  const double epilogue =
      vector_cycles(kernels, conv->output_pixels() * sizes.columns,
                    stage_operations(epilogue_stages(site.graph, site.layer())));

  const auto lower = [=, conv = *conv, &kernels](StepBuilder& step) -> Kernel {
    return WinogradConv(step, kernels, form, tile, site, conv);
  };
  return Proposal{with_cold_weights(products, sizes.weight_count(tile) * float_bytes) + transforms +
                      epilogue + traffic_cycles(site.graph, site.layer()),
                  lower};
}

}  // namespace tachy::cpu
