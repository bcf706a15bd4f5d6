// Winograd convolution on codes. Bytes are multiplied as shorts, where their sums are provably
// exact. Halves are multiplied as floats: rounding transformed weights to halves would cost a
// digit.

#include <fmt/core.h>

#include "cpu/lowering/coded_result.hpp"
#include "cpu/lowering/winograd.hpp"
#include "cpu/tactics/coded_tactics.hpp"

namespace tachy::cpu {
namespace {

struct ShortPositions {
  using Element = std::byte;

  ShortPositions(StepBuilder& step, const WinogradKernels& form, const CodedProductKernel& kernel,
                 const Convolution& conv)
      : tile(kernel), sizes(conv, form, 2) {
    const auto packer = [form, layout = CodedPanels(conv.filters, tile)](
                            const Tensor& codes, std::byte* packed, ThreadPool& pool) {
      const std::int64_t words = layout.steps * layout.width;
      pool.parallel_for(layout.count(), [&](std::int64_t index, int /*thread*/) {
        std::vector<float> taps(layout.filters.taps * words);
        layout.pack(codes, index, reinterpret_cast<std::byte*>(taps.data()), nullptr);
        form.transform_weights(taps.data(), words, reinterpret_cast<float*>(packed) + index * words,
                               layout.count() * words);
      });
    };
    const std::int64_t words = sizes.weight_words(tile.columns);
    weights =
        step.pack(conv.filters.value,
                  fmt::format("cpu integer winograd {}, panels of {}", form.tile, tile.columns),
                  words * float_bytes, packer);
    step.count_macs(checked_multiply(sizes.tiles, 2 * words));
  }

  void multiply(const std::byte* const* table, const PositionProduct& position) const {
    const std::int64_t panel_bytes = position.depth * tile.columns * step_bytes;
    CodedProduct product{.rows = table,
                         .row_count = position.tiles,
                         .taps = 1,
                         .steps = position.depth,
                         .byte_offset = position.offset * step_bytes,
                         .panel = reinterpret_cast<const std::byte*>(position.panels),
                         .ahead_bytes = panel_bytes,
                         .sum_stride = position.sum_stride};
    for (std::int64_t column = 0; column < position.columns; column += tile.columns) {
      product.sums = position.sums + column;
      product.ahead = column + tile.columns < position.columns
                          ? product.panel + panel_bytes
                          : reinterpret_cast<const std::byte*>(position.afterwards);
      tile.run(product);
      product.panel = product.ahead;
    }
  }

  CodedProductKernel tile;
  WinogradSizes sizes;
  Address weights;
};

/// A few tiles at a time go back to pixels in a buffer, and are finished line by line.
template <class Positions>
Kernel lower_coded_winograd(StepBuilder& step, const KernelSet& kernels, const Site& site,
                            const Convolution& conv, const WinogradKernels& form, const Grid& grid,
                            const Positions& positions) {
  const auto input = CodedMatrix::read(step, site.graph, conv.input, Layout::pixels(4), grid);
  const CodedResult result(step, kernels, site.graph, site.layer(), conv.filters, grid.scale);
  const WinogradTiles tiles(step, kernels, form, conv, input, positions);
  const std::int64_t side = form.tile;
  const std::int64_t stride = tiles.group_width();
  const std::int64_t tile_bytes = side * side * stride * float_bytes;
  const std::int64_t most_tiles = divide_up(first_level_budget, tile_bytes);
  const Scratch buffers = step.thread_scratch(most_tiles * tile_bytes);

  return [=, finish = kernels.coded->finish](const Frame& frame) {
    CodedTarget target;
    result.bind(target, frame);
    tiles.run(frame, [&](const TileRun& run, std::int64_t row, std::int64_t column, int thread) {
      float* sums = frame.at(buffers, thread);
      for (std::int64_t done = 0; done < run.tiles; done += most_tiles) {
        const std::int64_t count = std::min(most_tiles, run.tiles - done);
        form.transform_output(
            {side, count * side, 0, 0, count, run.channels,
             run.transformed + done * run.tile_stride, run.tile_stride, run.position_stride},
            {.data = sums, .stride = stride}, 0, 0);
        const std::int64_t left = run.left + done * side;
        for (std::int64_t y = 0; y < std::min(side, run.height - run.top); ++y) {
          finish({sums + y * count * side * stride, stride, row + (run.top + y) * run.width + left,
                  column, std::min(count * side, run.width - left), run.channels},
                 target.to);
        }
      }
    });
  };
}

}  // namespace

Offer propose_integer_winograd(const Site& site, const KernelSet& kernels,
                               const WeightProofs& proofs, const IntegerWinogradKernels& form,
                               const CodedProductKernel& tile) {
  const auto conv = Convolution::coded(site);
  if (!conv || !suits_winograd(*conv)) return std::nullopt;
  const Grid& grid = site.graph.values[conv->input].grid;
  if (grid.code != DataType::uint8 || site.graph.type(conv->filters.value).type != DataType::int8 ||
      !proofs.sums_stay_below(form.sum_limit, site.graph, conv->filters, grid)) {
    return std::nullopt;
  }
  const auto lower = [=, conv = *conv, &kernels](StepBuilder& step) {
    step.declare({DataType::int8, DataType::int16, DataType::int32});
    return lower_coded_winograd(step, kernels, site, conv, form.form, grid,
                                ShortPositions(step, form.form, tile, conv));
  };
  return Proposal{WinogradSizes(*conv, form.form, 2).cycles(kernels, tile) +
                      CodedResult::cycles(kernels, site.graph, site.layer()),
                  lower};
}

Offer propose_half_winograd(const Site& site, const KernelSet& kernels, int form,
                            const ProductKernel& tile) {
  const auto conv = Convolution::coded(site);
  if (!conv || !suits_winograd(*conv) || !conv->filters.narrow->scales.empty()) return std::nullopt;
  const Grid grid = as_halves_or_floats(site.graph.values[conv->input].grid);
  const WinogradKernels& transforms =
      (grid.is_narrow() ? kernels.coded->half_winograd : kernels.winograd)[form];
  const auto lower = [=, conv = *conv, &kernels](StepBuilder& step) {
    step.declare({DataType::float16, DataType::float32, DataType::float32});
    return lower_coded_winograd(step, kernels, site, conv, transforms, grid,
                                FloatPositions(step, kernels, transforms, tile, conv));
  };
  return Proposal{WinogradSizes(*conv, transforms).cycles(kernels, tile) +
                      CodedResult::cycles(kernels, site.graph, site.layer()),
                  lower};
}

}  // namespace tachy::cpu
