#include "cpu/lowering/depthwise.hpp"

#include "base/arithmetic.hpp"

namespace tachy::cpu {
namespace {

/// The kernel rounds up to whole tiles and vectors.
std::int64_t depthwise_macs(const KernelSet& kernels, const Convolution& conv, bool skips_padding) {
  std::int64_t lines = 0;
  for (std::int64_t y = 0; y < conv.y.output; ++y) {
    const auto [first, last] = conv.y.taps_within(y, 0, conv.y.input);
    lines += skips_padding ? std::max<std::int64_t>(last - first, 0) : conv.y.kernel;
  }
  return element_count(std::array{conv.images, lines, conv.x.kernel,
                                  round_up(conv.x.output, depthwise_tile),
                                  round_up(conv.input_channels(), kernels.width)});
}

}  // namespace

DepthwiseLines::DepthwiseLines(StepBuilder& step, const KernelSet& kernels, const Convolution& conv)
    : DepthwiseLines(step, kernels, conv, kernels.depthwise,
                     pack_float_weights(step, kernels, conv), {}) {}

DepthwiseLines::DepthwiseLines(StepBuilder& step, const KernelSet& kernels, const Convolution& conv,
                               DepthwiseKernel kernel, Address weights, const Grid& input)
    : kernel_(kernel),
      y_(conv.y),
      row_{.zero = input.zero,
           .input_width = conv.x.input,
           .output_width = conv.x.output,
           .channels = conv.input_channels(),
           .kernel_height = conv.y.kernel,
           .kernel_width = conv.x.kernel,
           .stride = conv.x.stride,
           .dilation = conv.x.dilation,
           .pad_left = conv.x.pad_before},
      weights_(weights),
      lines_(step.thread_scratch(conv.y.kernel * std::int64_t{sizeof(float*)})) {
  step.count_macs(depthwise_macs(kernels, conv, input.code != DataType::uint8));
}

Address DepthwiseLines::pack_float_weights(StepBuilder& step, const KernelSet& kernels,
                                           const Convolution& conv) {
  return pack_filters(step, kernels,
                      {.value = conv.filters.value,
                       .columns = conv.input_channels(),
                       .channels = conv.filters.taps,
                       .narrow = conv.filters.narrow},
                      kernels.width);
}

double DepthwiseLines::cycles(const KernelSet& kernels, const Site& site, const Convolution& conv) {
  const double per_output = 1.3 * static_cast<double>(conv.filters.taps) + 3 +
                            stage_operations(epilogue_stages(site.graph, site.layer()));
  return vector_cycles(
      kernels, conv.output_pixels() * round_up(conv.input_channels(), kernels.width), per_output);
}

}  // namespace tachy::cpu
