// A depthwise convolution on codes. A stretch of a line at a time is summed, and then finished.

#include <numeric>
#include <vector>

#include <fmt/core.h>

#include "base/arithmetic.hpp"
#include "cpu/lowering/coded_result.hpp"
#include "cpu/lowering/depthwise.hpp"
#include "cpu/tactics/coded_tactics.hpp"

namespace tachy::cpu {
namespace {

std::int64_t tap_words(const Filters& filters, std::int64_t width) {
  return round_up(filters.groups, width) * filters.taps;
}

/// The taps, and then the sum of each filter.
Address pack_integer_taps(StepBuilder& step, const Filters& filters, std::int64_t width) {
  const auto packer = [=](const Tensor& codes, std::byte* packed, ThreadPool& /*pool*/) {
    auto* lanes = reinterpret_cast<std::uint32_t*>(packed);
    std::vector<std::int16_t> filter(filters.taps);
    for (std::int64_t channel = 0; channel < filters.groups; ++channel) {
      gather_filter(codes, filters, channel, filter);
      lanes[tap_words(filters, width) + channel] =
          std::accumulate(filter.begin(), filter.end(), 0U);
      for (std::int64_t tap = 0; tap < filters.taps; ++tap) {
        lanes[(channel / width * filters.taps + tap) * width + channel % width] =
            static_cast<std::uint16_t>(filter[tap]);
      }
    }
  };
  return step.pack(filters.value, fmt::format("cpu integer taps of {} channels", width),
                   (tap_words(filters, width) + filters.groups) * float_bytes, packer);
}

DepthwiseLines coded_lines(StepBuilder& step, const KernelSet& kernels, const Convolution& conv,
                           const Grid& input) {
  if (input.is_integer()) {
    step.declare({precision_type(input), DataType::int16, DataType::int32});
    const DotKernels& dots = *kernels.dots;
    return {step,
            kernels,
            conv,
            input.code == DataType::uint8 ? dots.byte_depthwise : dots.short_depthwise,
            pack_integer_taps(step, conv.filters, kernels.width),
            input};
  }
  step.declare({DataType::float16, DataType::float32, DataType::float32});
  return {step,
          kernels,
          conv,
          input.is_narrow() ? kernels.coded->half_depthwise : kernels.depthwise,
          DepthwiseLines::pack_float_weights(step, kernels, conv),
          input};
}

class CodedDepthwise {
 public:
  CodedDepthwise(StepBuilder& step, const KernelSet& kernels, const Site& site,
                 const Convolution& conv, const Grid& input, double cycles)
      : kernels_(&kernels),
        conv_(conv),
        cycles_(cycles),
        sum_stride_(round_up(conv.input_channels(), kernels.width)),
        stretch_(round_up(
            std::min(divide_up(first_level_budget / 2, sum_stride_ * float_bytes), conv.x.output),
            depthwise_tile)),
        input_(CodedMatrix::read(step, site.graph, conv.input, Layout::pixels(conv.rank), input)),
        lines_(coded_lines(step, kernels, conv, input)),
        result_(step, kernels, site.graph, site.layer(), conv.filters, input.scale),
        sums_(step.thread_scratch(stretch_ * sum_stride_ * float_bytes)) {
    if (input.code == DataType::uint8) {
      padding_.resize(conv.x.input * input_.row_stride + conv.input_channels(),
                      static_cast<std::uint8_t>(input.zero));
    }
  }

  void operator()(const Frame& frame) const {
    CodedTarget target;
    result_.bind(target, frame);
    if (!padding_.empty()) {
      target.to.weight_sums =
          frame.at<std::int32_t>(lines_.weights()) + tap_words(conv_.filters, kernels_->width);
      target.to.zero = input_.grid.zero;
    }
    parallel_ranges(frame.pool(), conv_.images * conv_.y.output, cycles_,
                    [&](Range lines, int thread) {
                      for (std::int64_t line = lines.first; line < lines.end(); ++line) {
                        run_line(frame, thread, line, target.to);
                      }
                    });
  }

 private:
  void run_line(const Frame& frame, int thread, std::int64_t line,
                const CodedDestination& to) const {
    const std::int64_t top = line / conv_.y.output * conv_.y.input;
    const auto line_at = [&](std::int64_t y) {
      return input_.from_row(frame, (top + y) * conv_.x.input).data;
    };
    const std::int64_t first_pixel = line * conv_.x.output;
    DepthwiseRow row = lines_.aim(frame, thread, line % conv_.y.output, line_at, input_.row_stride,
                                  0, padding_.empty() ? nullptr : padding_.data());
    const DataType code = input_.grid.code;
    if (to.is_plain && to.result.grid.code == code && row.channels == sum_stride_) {
      row.first_row = first_pixel;
      (code == DataType::uint8 ? kernels_->dots->plain_byte_depthwise
                               : kernels_->coded->plain_half_depthwise)(row, to);
      return;
    }
    float* sums = frame.at(sums_, thread);
    for (std::int64_t x = 0; x < conv_.x.output; x += stretch_) {
      const Range pixels{x, std::min(stretch_, conv_.x.output - x)};
      lines_.run_part(row, pixels, {.data = sums, .stride = sum_stride_});
      kernels_->coded->finish({sums, sum_stride_, first_pixel + x, 0, pixels.count, row.channels},
                              to);
    }
  }

  const KernelSet* kernels_;
  Convolution conv_;
  double cycles_;
  std::int64_t sum_stride_;
  std::int64_t stretch_;  ///< Pixels at a time.
  CodedMatrix input_;
  DepthwiseLines lines_;
  CodedResult result_;
  Scratch sums_;
  std::vector<std::uint8_t> padding_;  ///< A line of it, for an input of bytes.
};

}  // namespace

Offer propose_coded_depthwise(const Site& site, const KernelSet& kernels,
                              const WeightProofs& proofs) {
  const auto conv = Convolution::coded(site);
  if (!conv || !conv->is_depthwise()) return std::nullopt;
  Grid input = site.graph.values[conv->input].grid;
  if (conv->filters.narrow->scales.empty()) {
    input = as_halves_or_floats(input);
  } else if (!proofs.sums_stay_below(int32_limit, site.graph, conv->filters, input)) {
    return std::nullopt;
  }
  const double cycles =
      DepthwiseLines::cycles(kernels, site, *conv) + traffic_cycles(site.graph, site.layer());
  return Proposal{cycles, [=, conv = *conv, &kernels](StepBuilder& step) -> Kernel {
                    return CodedDepthwise(step, kernels, site, conv, input, cycles);
                  }};
}

}  // namespace tachy::cpu
