// ConvInteger and MatMulInteger with constant weights, whose results are the exact int32 sums. The
// input is first copied into the form that the kernel reads. Its zero point may change in each run.

#include <algorithm>
#include <optional>

#include "cpu/lowering/coded_row_product.hpp"
#include "cpu/lowering/convolution.hpp"
#include "cpu/tactics/coded_tactics.hpp"
#include "ops/conv.hpp"
#include "ops/registry.hpp"

namespace tachy::cpu {
namespace {

struct IntegerSite {
  std::optional<Convolution> conv;  ///< Unset for a matrix product.
  Filters filters;
  Layout layout;
  std::int64_t input_rows;
  std::int64_t output_rows;

  static std::optional<IntegerSite> of(const Site& site) {
    static const ops::NarrowWeights unit_scale{{1.0F}};
    const Graph& graph = site.graph;
    const Node& node = site.layer().main();
    const bool convolves = node.op->name() == "ConvInteger";
    if ((!convolves && node.op->name() != "MatMulInteger") || node.inputs.size() > 3)
      return std::nullopt;
    const Tensor& weights = graph.values[node.inputs[1]].constant;
    if (!weights || weights.type() == DataType::uint8) return std::nullopt;
    if (node.inputs.size() == 3 &&
        (node.inputs[2] == no_value || element_count(graph.shape(node.inputs[2])) != 1))
      return std::nullopt;

    const Shape& input = graph.shape(node.inputs[0]);
    if (convolves) {
      const OperatorPtr op = ops::make("Conv", node.op->attributes());
      Convolution conv = Convolution::of(graph, node, *op->as<ops::Conv>());
      conv.filters.narrow = &unit_scale;
      return IntegerSite{conv, conv.filters, Layout::pixels(input.size()),
                         element_count(input) / input[1], conv.output_pixels()};
    }
    if (weights.shape().size() != 2) return std::nullopt;
    const Filters filters{.value = node.inputs[1],
                          .columns = weights.shape()[1],
                          .channels = weights.shape()[0],
                          .depth_first = true,
                          .narrow = &unit_scale};
    const std::int64_t rows = element_count(input) / filters.channels;
    return IntegerSite{std::nullopt, filters, Layout::rows(row_major_order(input.size())), rows,
                       rows};
  }
};

class IntegerSums {
 public:
  IntegerSums(StepBuilder& step, const KernelSet& kernels, const Site& site,
              const IntegerSite& found, const CodedMethod& method)
      : site_(found),
        widens_(method.rows.code == DataType::int16),
        group_bytes_(CodedPanels(found.filters, method.kernel).steps * step_bytes),
        row_bytes_(found.filters.groups * group_bytes_),
        flip_(site.graph.type(site.layer().main().inputs[0]).type == DataType::int8 ? 0x80 : 0),
        input_(CodedMatrix::read(step, site.graph, site.layer().main().inputs[0], found.layout)),
        product_(step, kernels, method, site.graph, {{&site.layer(), found.filters}},
                 {found.output_rows, row_bytes_}),
        staged_(step.shared_scratch((found.input_rows + 1) * row_bytes_)),
        grids_(step.thread_scratch(product_.longest_block() * std::int64_t{sizeof(RowGrid)})) {
    if (const Node& node = site.layer().main(); node.inputs.size() == 3) {
      const Layout dense = Layout::row_major(site.graph.shape(node.inputs[2]).size());
      zero_ = step.read(node.inputs[2], dense).address;
    }
  }

  void operator()(const Frame& frame) const {
    const auto zero =
        static_cast<std::uint8_t>((zero_ ? *frame.at<std::uint8_t>(*zero_) : 0U) ^ flip_);
    if (widens_) {
      stage<std::int16_t>(frame, zero);
    } else {
      stage<std::uint8_t>(frame, zero);
    }
    auto* staged = frame.at<std::byte>(staged_, 0);
    const auto point = [&](Range rows, const std::byte** table, int thread) {
      std::fill_n(frame.at<RowGrid>(grids_, thread), rows.count, RowGrid{1, zero});
      if (site_.conv) {
        point_to_taps(*site_.conv, staged, rows, table);
      } else {
        point_to_rows(table, staged + rows.first * row_bytes_, row_bytes_, rows.count);
      }
    };
    product_.run(frame, point, &grids_);
  }

 private:
  /// The input as unsigned codes, each group in whole steps; then one row for the padding.
  template <class Code>
  void stage(const Frame& frame, std::uint8_t zero) const {
    const std::int64_t channels = site_.filters.channels;
    const std::int64_t length = group_bytes_ / std::int64_t{sizeof(Code)};
    const std::uint8_t flip = flip_;
    auto* target = frame.at<Code>(staged_, 0);
    for (std::int64_t row = 0; row < site_.input_rows; ++row) {
      const std::uint8_t* source = frame.at<std::uint8_t>(input_.address) + row * input_.row_stride;
      for (std::int64_t group = 0; group < site_.filters.groups; ++group) {
        std::transform(source, source + channels, target,
                       [flip](std::uint8_t code) { return static_cast<Code>(code ^ flip); });
        source += channels;
        target += length;
      }
    }
    std::fill_n(target, site_.filters.groups * length, zero);
  }

  void point_to_taps(const Convolution& conv, const std::byte* staged, Range pixels,
                     const std::byte** table) const {
    conv.for_each_run(pixels, [&](const PixelRun& run) {
      const std::byte** taps = table + run.done;
      conv.for_each_line(run, [&](std::int64_t line) {
        for (std::int64_t tap = 0; tap < conv.x.kernel; ++tap, taps += pixels.count) {
          for (std::int64_t index = 0; index < run.count; ++index) {
            const std::int64_t x = conv.x.source(run.x + index, tap);
            const bool inside = line >= 0 && x >= 0 && x < conv.x.input;
            taps[index] =
                staged + (inside ? line * conv.x.input + x : site_.input_rows) * row_bytes_;
          }
        }
      });
    });
  }

  IntegerSite site_;
  bool widens_;
  std::int64_t group_bytes_;
  std::int64_t row_bytes_;
  std::uint8_t flip_;  ///< Makes signed bytes unsigned.
  CodedMatrix input_;
  std::optional<Address> zero_;
  CodedRowProduct product_;
  Scratch staged_;
  Scratch grids_;
};

}  // namespace

Offer propose_integer_sums(const Site& site, const KernelSet& kernels, const WeightProofs& proofs,
                           const CodedProductKernel& tile) {
  const auto found = IntegerSite::of(site);
  if (!found) return std::nullopt;
  const auto method =
      CodedMethod::find(tile, proofs, site.graph, found->filters, {}, /*own_grids=*/true);
  if (!method) return std::nullopt;
  const double cycles = CodedRowProduct::cycles(
      kernels, *method, site.graph, {&site.layer(), found->filters}, found->output_rows);
  return Proposal{cycles,
                  [=, found = *found, method = *method, &kernels](StepBuilder& step) -> Kernel {
                    return IntegerSums(step, kernels, site, found, method);
                  }};
}

}  // namespace tachy::cpu
