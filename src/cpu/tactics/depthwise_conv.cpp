// A convolution with one filter for each channel, vectorised across the channels.

#include "cpu/lowering/depthwise.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {

Offer propose_depthwise_conv(const Site& site, const KernelSet& kernels) {
  const auto found = Convolution::of(site);
  if (!found || !found->is_depthwise()) return std::nullopt;
  const Convolution& conv = *found;
  const double cycles =
      DepthwiseLines::cycles(kernels, site, conv) + traffic_cycles(site.graph, site.layer());

  const auto lower = [=, &kernels](StepBuilder& step) -> Kernel {
    const Matrices input = conv.read_pixels(step, site.graph);
    const DepthwiseLines depthwise(step, kernels, conv);
    const Result result(step, kernels, site.graph, site.layer());
    return [=](const Frame& frame) {
      Target target;
      result.bind(target, frame);
      const std::int64_t line_stride = conv.x.input * input.row_stride;
      const auto run_lines = [&](Range lines, int thread) {
        for (std::int64_t line = lines.first; line < lines.end(); ++line) {
          const float* image = input.at(frame) + line / conv.y.output * conv.y.input * line_stride;
          depthwise.run(
              frame, thread, line % conv.y.output,
              [&](std::int64_t y) { return image + y * line_stride; }, input.row_stride, target.to,
              line * conv.x.output);
        }
      };
      parallel_ranges(frame.pool(), conv.images * conv.y.output, cycles, run_lines);
    };
  };
  return Proposal{cycles, lower};
}

}  // namespace tachy::cpu
