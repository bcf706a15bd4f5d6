// Any convolution on codes, as a product whose rows are output pixels.
//
// Where the input is what the kernel reads, rows point into it. Otherwise the stretches of lines
// under a block of pixels are brought into a band in cache: converted, with their padding, and with
// each group's channels filled up to whole steps. A first layer's planes become pixels on the way.

#include <algorithm>

#include "base/arithmetic.hpp"
#include "cpu/lowering/coded_row_product.hpp"
#include "cpu/lowering/tap_pointer.hpp"
#include "cpu/tactics/coded_tactics.hpp"

namespace tachy::cpu {
namespace {

/// What a pixel is to the kernel.
struct PixelForm {
  PixelForm(const Convolution& conv, const CodedMethod& method)
      : steps(CodedPanels(conv.filters, method.kernel).steps),
        bytes(conv.filters.groups * steps * step_bytes),
        padded(bytes != conv.input_channels() * code_bytes(method.rows)),
        padding(static_cast<std::byte>(method.rows.zero)) {
    const bool joinable = conv.filters.groups == 1 && conv.x.dilation == 1 && conv.x.kernel > 1;
    // Fewer than four steps behind a pointer would spend their time on the pointers.
    in_band = method.input != method.rows || padded || (joinable && steps < 4);
    joined_taps = in_band && joinable ? conv.x.kernel : 1;
  }

  std::int64_t steps;  ///< Of one group.
  std::int64_t bytes;
  bool padded;
  std::byte padding;
  bool in_band = false;
  std::int64_t joined_taps = 1;
};

class BandedInput {
 public:
  BandedInput(StepBuilder& step, const KernelSet& kernels, const Graph& graph,
              const Convolution& conv, const CodedMethod& method, std::int64_t longest_block)
      : kernels_(kernels.coded),
        conv_(conv),
        form_(conv, method),
        rows_(method.rows),
        skip_(conv.x.kernel == 1 && conv.x.pad_before == 0 ? conv.x.stride : 1),
        padding_line_(reach(std::min(longest_block, conv.x.output)) * form_.bytes, form_.padding) {
    const bool planar = conv.rank == 4 && form_.bytes == step_bytes && skip_ == 1 &&
                        method.input == method.rows && rows_.code == DataType::uint8 &&
                        step.strides(conv.input)[3] == 1;
    if (planar) {
      const Placement planes = step.read(conv.input, Layout::lines(row_major_order(4)), rows_);
      input_ = {planes.address, 1, planes.grid};
      plane_strides_ = planes.strides;
    } else {
      input_ = CodedMatrix::read(step, graph, conv.input, Layout::pixels(conv.rank));
    }
    const std::int64_t runs = divide_up(longest_block, conv.x.output) + 1;
    bands_ = step.thread_scratch(conv.z.kernel * conv.y.kernel *
                                 (reach(longest_block) + runs * reach(1)) * form_.bytes);
  }

  void point(const Frame& frame, Range pixels, const std::byte** table, int thread) const {
    auto* band = frame.at<std::byte>(bands_, thread);
    if (conv_.is_pointwise() && plane_strides_.empty()) {
      convert(input_.from_row(frame, pixels.first), pixels.count, band);
      point_to_rows(table, band, form_.bytes, pixels.count);
      return;
    }
    conv_.for_each_run(pixels, [&](const PixelRun& run) {
      const std::byte** taps = table + run.done;
      conv_.for_each_line(run, [&](std::int64_t line) {
        const std::byte* first = line < 0 ? padding_line_.data() : band;
        if (line >= 0) {
          fill_line(frame, line, run, band);
          band += reach(run.count) * form_.bytes;
        }
        for (std::int64_t tap = 0; tap < conv_.x.kernel; tap += form_.joined_taps) {
          point_to_rows(taps, first + tap * conv_.x.dilation * form_.bytes,
                        conv_.x.stride / skip_ * form_.bytes, run.count);
          taps += pixels.count;
        }
      });
    });
  }

 private:
  /// The pixels of the band under `count` neighbouring windows.
  [[nodiscard]] std::int64_t reach(std::int64_t count) const {
    return (count - 1) * conv_.x.stride / skip_ + (conv_.x.kernel - 1) * conv_.x.dilation + 1;
  }

  void fill_line(const Frame& frame, std::int64_t line, const PixelRun& run,
                 std::byte* band) const {
    const std::int64_t left = conv_.x.source(run.x, 0);
    const std::int64_t length = reach(run.count);
    const std::int64_t first = std::clamp<std::int64_t>(-left, 0, length);
    const std::int64_t real = divide_up(std::max<std::int64_t>(conv_.x.input - left, 0), skip_);
    const std::int64_t last = std::clamp(real, first, length);
    std::fill(band, band + first * form_.bytes, form_.padding);
    std::fill(band + last * form_.bytes, band + length * form_.bytes, form_.padding);
    if (first == last) return;

    band += first * form_.bytes;
    if (plane_strides_.empty()) {
      CodedRows source = input_.from_row(frame, line * conv_.x.input + left + first);
      source.stride *= skip_;
      convert(source, last - first, band);
      return;
    }
    const std::int64_t start = line / conv_.y.input * plane_strides_[0] +
                               line % conv_.y.input * plane_strides_[2] + left + first;
    kernels_->interleave({frame.at<std::uint8_t>(input_.address) + start, plane_strides_[1],
                          conv_.filters.channels, last - first,
                          reinterpret_cast<std::uint8_t*>(band)});
  }

  void convert(const CodedRows& source, std::int64_t pixels, std::byte* band) const {
    const CodedRows target{band, form_.bytes / code_bytes(rows_), rows_};
    if (!form_.padded) {
      kernels_->convert({source, target, pixels, conv_.input_channels()});
      return;
    }
    // A zero weight takes care of any integer, but not of a NaN.
    if (!rows_.is_integer()) std::fill_n(band, pixels * form_.bytes, form_.padding);
    const Filters& filters = conv_.filters;
    for (std::int64_t group = 0; group < filters.groups; ++group) {
      kernels_->convert({advanced(source, group * filters.channels),
                         advanced(target, group * target.stride / filters.groups), pixels,
                         filters.channels});
    }
  }

  const CodedKernels* kernels_;
  Convolution conv_;
  PixelForm form_;
  Grid rows_;
  std::int64_t skip_;  ///< From one pixel that a window touches to the next, if they never overlap.
  std::vector<std::byte> padding_line_;
  CodedMatrix input_;
  Strides plane_strides_;  ///< Empty for an input of pixels.
  Scratch bands_;
};

Kernel lower_coded_conv(StepBuilder& step, const KernelSet& kernels, const Site& site,
                        const Convolution& conv, const CodedMethod& method) {
  const PixelForm form(conv, method);
  const std::int64_t fresh_pixels =
      form.in_band ? conv.z.kernel * conv.y.kernel * std::min(conv.x.kernel, conv.x.stride)
                   : conv.fresh_floats() / conv.input_channels();
  const CodedRowProduct product(
      step, kernels, method, site.graph, {{&site.layer(), conv.filters}},
      {conv.output_pixels(), fresh_pixels * form.bytes, form.joined_taps});
  if (form.in_band) {
    const BandedInput input(step, kernels, site.graph, conv, method, product.longest_block());
    return [=](const Frame& frame) {
      product.run(frame, [&](Range pixels, const std::byte** table, int thread) {
        input.point(frame, pixels, table, thread);
      });
    };
  }
  const auto input = CodedMatrix::read(step, site.graph, conv.input, Layout::pixels(conv.rank));
  const TapTable<std::byte> taps{conv, input.row_stride * code_bytes(input.grid),
                                 std::vector<std::byte>(form.bytes, form.padding)};
  return [=](const Frame& frame) {
    product.run(frame, [&](Range pixels, const std::byte** table, int /*thread*/) {
      taps.point(frame.at<std::byte>(input.address), pixels, table);
    });
  };
}

}  // namespace

Offer propose_coded_conv(const Site& site, const KernelSet& kernels, const WeightProofs& proofs,
                         const CodedProductKernel& tile) {
  const auto conv = Convolution::coded(site);
  if (!conv) return std::nullopt;
  const auto method = CodedMethod::find(tile, proofs, site.graph, conv->filters,
                                        site.graph.values[conv->input].grid);
  if (!method) return std::nullopt;

  const PixelForm form(*conv, *method);
  const std::int64_t pixels = conv->output_pixels();
  double cycles =
      CodedRowProduct::cycles(kernels, *method, site.graph, {&site.layer(), conv->filters}, pixels,
                              form.joined_taps) +
      pointing_cycles(*conv, conv->filters.taps / form.joined_taps, tile.columns);
  if (form.in_band) {
    const std::int64_t banded =
        pixels * conv->z.kernel * conv->y.kernel * std::min(conv->x.kernel, conv->x.stride);
    cycles += vector_cycles(kernels, banded * form.bytes / step_bytes, 3);
  }
  return Proposal{cycles, [=, conv = *conv, method = *method, &kernels](StepBuilder& step) {
                    return lower_coded_conv(step, kernels, site, conv, method);
                  }};
}

}  // namespace tachy::cpu
