// A direct convolution whose groups are so small that several share a vector.

#include <numeric>

#include <fmt/core.h>

#include "cpu/lowering/lane_groups.hpp"
#include "cpu/lowering/tap_pointer.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {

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
    const TapPointer point(step, site.graph, conv);
    const Address weights = pack_floats(
        step, kernels, conv.filters, fmt::format("cpu lane groups of {}", kernels.width),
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
