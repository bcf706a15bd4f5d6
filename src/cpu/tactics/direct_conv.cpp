// Any convolution, as a product whose rows are output pixels. For each tap a row points at an input
// pixel, or at zeros in the padding. Small groups have a product of their own.

#include <numeric>

#include <fmt/core.h>

#include "cpu/lowering/convolution.hpp"
#include "cpu/lowering/lane_groups.hpp"
#include "cpu/lowering/row_product.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {
namespace {

/// Fills the table of a PanelProduct for some output pixels.
struct TapPointer {
  Convolution conv;
  Matrices input;
  std::vector<float> zeros = std::vector<float>(static_cast<std::size_t>(conv.input_channels()));

  void operator()(const Frame& frame, Range pixels, const float** table) const {
    const float* data = input.at(frame);
    if (conv.is_pointwise()) {
      point_to_rows(table, data + pixels.first * input.row_stride, input.row_stride, pixels.count);
    } else {
      conv.for_each_run(pixels, [&](const PixelRun& run) {
        point_to_taps(run, data, table + run.done, pixels.count);
      });
    }
  }

  void point_to_taps(const PixelRun& run, const float* data, const float** table,
                     std::int64_t table_stride) const {
    for (std::int64_t tap_z = 0; tap_z < conv.z.kernel; ++tap_z) {
      for (std::int64_t tap_y = 0; tap_y < conv.y.kernel; ++tap_y) {
        const std::int64_t z = conv.z.source(run.z, tap_z);
        const std::int64_t y = conv.y.source(run.y, tap_y);
        const bool real = is_inside(conv.z, z) && is_inside(conv.y, y);
        const std::int64_t line = real ? (run.image * conv.z.input + z) * conv.y.input + y : 0;
        const float* pixels = real ? data + line * conv.x.input * input.row_stride : nullptr;
        for (std::int64_t tap_x = 0; tap_x < conv.x.kernel; ++tap_x, table += table_stride) {
          point_along_line(pixels, conv.x.source(run.x, tap_x), run.count, table);
        }
      }
    }
  }

  /// `line` is null in the padding.
  void point_along_line(const float* line, std::int64_t x, std::int64_t count,
                        const float** table) const {
    const std::int64_t step = conv.x.stride;
    const float** end = table + count;
    if (line != nullptr) {
      for (; table != end && x < 0; x += step) *table++ = zeros.data();
      for (; table != end && x + (end - table - 1) * step >= conv.x.input; --end) {
        end[-1] = zeros.data();
      }
      if (table != end) {
        point_to_rows(table, line + x * input.row_stride, step * input.row_stride, end - table);
      }
    } else {
      std::fill(table, end, zeros.data());
    }
  }
};

}  // namespace

Offer propose_direct_conv(const Site& site, const KernelSet& kernels, const ProductKernel& tile) {
  const auto conv = Convolution::of(site);
  if (!conv) return std::nullopt;
  const RowProduct::Weighted weighted{&site.layer(), conv->filters};
  const std::int64_t pixels = conv->output_pixels();
  // A pointer is written once, and read once for each panel.
  const auto panels =
      static_cast<double>(conv->filters.groups * divide_up(conv->filters.columns, tile.columns));
  const double pointing =
      static_cast<double>(pixels) * static_cast<double>(conv->filters.taps) * (0.7 + 0.3 * panels);

  const auto lower = [=, conv = *conv, &kernels](StepBuilder& step) -> Kernel {
    const TapPointer point{conv, conv.read_pixels(step, site.graph)};
    const RowProduct product(step, kernels, tile, site.graph, {weighted}, pixels,
                             conv.fresh_floats());
    return [=](const Frame& frame) {
      product.run(frame, [&](Range block, const float** table, int /*thread*/) {
        point(frame, block, table);
      });
    };
  };
  return Proposal{RowProduct::cycles(kernels, tile, site.graph, weighted, pixels) + pointing,
                  lower};
}

Offer propose_grouped_conv(const Site& site, const KernelSet& kernels) {
  const auto conv = Convolution::of(site);
  if (!conv || conv->is_depthwise()) return std::nullopt;
  const auto lanes = LaneGroups::of(kernels, conv->filters);
  if (!lanes) return std::nullopt;
  const std::int64_t pixels = conv->output_pixels();
  const std::int64_t taps = conv->filters.taps;
  const double cycles = lanes->cycles(pixels, taps) + static_cast<double>(pixels * taps) +
                        vector_cycles(kernels, pixels * conv->output_channels(),
                                      stage_operations(epilogue_stages(site.graph, site.layer()))) +
                        traffic_cycles(site.graph, site.layer());

  const auto lower = [=, conv = *conv, lanes = *lanes, &kernels](StepBuilder& step) -> Kernel {
    const TapPointer point{conv, conv.read_pixels(step, site.graph)};
    const Address weights = step.pack(
        conv.filters.value, fmt::format("cpu lane groups of {}", kernels.width),
        taps * lanes.tap_size() * float_bytes,
        [=](const Tensor& plain, std::byte* packed, ThreadPool& /*pool*/) {
          std::vector<std::int64_t> all(static_cast<std::size_t>(taps));
          std::iota(all.begin(), all.end(), 0);
          lanes.pack(plain.values<float>().data(), false, all, reinterpret_cast<float*>(packed));
        });
    const Result result(step, kernels, site.graph, site.layer());
    const Scratch tables =
        step.thread_scratch(short_block_rows * taps * std::int64_t{sizeof(float*)});
    step.count_macs(checked_multiply(pixels, taps * lanes.tap_size()));
    return [=](const Frame& frame) {
      Target target;
      result.bind(target, frame);
      const std::int64_t blocks = divide_up(pixels, short_block_rows);
      parallel_ranges(frame.pool(), blocks, cycles, [&](Range range, int thread) {
        const auto** table = frame.at<const float*>(tables, thread);
        for (std::int64_t index = range.first; index < range.end(); ++index) {
          const Range block = Range::block(pixels, short_block_rows, blocks, index);
          point(frame, block, table);
          lanes.multiply(
              {.rows = table, .row_count = block.count, .taps = taps, .first_row = block.first},
              frame.at(weights), target.to);
        }
      });
    };
  };
  return Proposal{cycles, lower};
}

}  // namespace tachy::cpu
