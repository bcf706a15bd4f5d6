// Maximum and average pooling over up to three axes, vectorised across the channels. A global pool
// is one window as large as the picture.

#include "ops/pool.hpp"

#include "cpu/lowering/cost.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "cpu/tactics/tactics.hpp"
#include "ops/reduce.hpp"

namespace tachy::cpu {
namespace {

struct Pooling {
  ops::WindowAxis z;
  ops::WindowAxis y;
  ops::WindowAxis x;
  ops::Reduction reduction;
  bool count_padding = false;
  bool global = false;  ///< A reduction, whose maximum keeps a NaN.
};

std::optional<Pooling> global_pooling(const Shape& input, ops::Reduction reduction) {
  if (reduction != ops::Reduction::max && reduction != ops::Reduction::mean) return std::nullopt;
  const std::int64_t width = input.back();
  const std::int64_t height = element_count(std::span(input).subspan(2)) / width;
  return Pooling{.y = {.input = height, .kernel = height},
                 .x = {.input = width, .kernel = width},
                 .reduction = reduction,
                 .global = true};
}

std::optional<Pooling> pooling_of(const Graph& graph, const Node& node) {
  if (node.inputs.empty() || node.outputs.size() != 1 || !is_float32(graph, node.inputs[0])) {
    return std::nullopt;
  }
  const Shape& input = graph.shape(node.inputs[0]);
  if (input.size() < 3) return std::nullopt;
  if (const auto* pool = node.op->as<ops::GlobalPool>()) {
    return global_pooling(input, pool->reduction);
  }
  if (const auto* pool = node.op->as<ops::MaxPool>()) {
    const auto [z, y, x] = ops::as_volume(pool->window(input));
    return Pooling{z, y, x, ops::Reduction::max};
  }
  if (const auto* pool = node.op->as<ops::AveragePool>()) {
    const auto [z, y, x] = ops::as_volume(pool->window(input));
    return Pooling{z, y, x, ops::Reduction::mean, pool->count_include_pad};
  }
  return std::nullopt;
}

/// One window along one axis.
struct PoolSpan {
  std::int64_t first;    ///< The first real input position.
  std::int64_t real;     ///< How many taps lie on the input.
  std::int64_t counted;  ///< How many count towards a mean.
};

std::vector<PoolSpan> pool_spans(const ops::WindowAxis& axis, bool count_padding) {
  std::vector<PoolSpan> spans;
  for (std::int64_t position = 0; position < axis.output; ++position) {
    const auto real = axis.taps_within(position, 0, axis.input);
    const auto counted =
        count_padding ? axis.taps_within(position, -axis.pad_before, axis.input + axis.pad_after)
                      : real;
    spans.push_back(
        {axis.source(position, real.first), real.last - real.first, counted.last - counted.first});
  }
  return spans;
}

struct WindowPool {
  const KernelSet* kernels;
  Pooling pooling;
  std::vector<PoolSpan> inwards;
  std::vector<PoolSpan> down;
  std::vector<PoolSpan> across;
  std::int64_t images;
  std::int64_t channels;
  Matrices input;
  Matrices output;
  double cycles;

  void operator()(const Frame& frame) const {
    // With one output line, only the channels are left to share among threads.
    constexpr std::int64_t channel_unit = 64;
    const std::int64_t lines = images * pooling.z.output * pooling.y.output;
    const std::int64_t parts = lines == images ? divide_up(channels, channel_unit) : 1;
    parallel_ranges(frame.pool(), lines * parts, cycles, [&](Range range, int /*thread*/) {
      for (std::int64_t index = range.first; index < range.end(); ++index) {
        run_line(frame, index / parts, Range::block(channels, channel_unit, parts, index % parts));
      }
    });
  }

  void run_line(const Frame& frame, std::int64_t line, Range part) const {
    const std::int64_t plane = line / pooling.y.output;
    const PoolSpan& z = inwards[static_cast<std::size_t>(plane % pooling.z.output)];
    const PoolSpan& y = down[static_cast<std::size_t>(line % pooling.y.output)];
    const std::int64_t line_stride = pooling.x.input * input.row_stride;
    const std::int64_t plane_stride = pooling.y.input * line_stride;
    const float* top = input.at(frame) + part.first + y.first * line_stride +
                       (plane / pooling.z.output * pooling.z.input + z.first) * plane_stride;
    PoolWindow window{
        .rows = y.real,
        .row_stride = pooling.y.dilation * line_stride,
        .column_stride = pooling.x.dilation * input.row_stride,
        .channels = part.count,
        .scale = 1,
        .target = output.at(frame) + line * pooling.x.output * output.row_stride + part.first,
        .planes = z.real,
        .plane_stride = pooling.z.dilation * plane_stride};
    for (const PoolSpan& x : across) {
      window.first = top + x.first * input.row_stride;
      window.columns = x.real;
      if (pooling.reduction == ops::Reduction::mean) {
        window.scale = 1 / static_cast<float>(z.counted * y.counted * x.counted);
        kernels->pool_sum(window);
      } else if (pooling.global) {
        kernels->fold_pixels(window, Fold::maximum);
      } else {
        kernels->pool_maximum(window);
      }
      window.target += output.row_stride;
    }
  }
};

}  // namespace

Offer propose_pool(const Site& site, const KernelSet& kernels) {
  const Graph& graph = site.graph;
  const Node& node = site.layer().main();
  const auto found = pooling_of(graph, node);
  if (!found) return std::nullopt;
  const Pooling& pooling = *found;
  const auto inwards = pool_spans(pooling.z, pooling.count_padding);
  const auto down = pool_spans(pooling.y, pooling.count_padding);
  const auto across = pool_spans(pooling.x, pooling.count_padding);
  const auto misses_input = [](const PoolSpan& span) { return span.real <= 0; };
  if (std::ranges::any_of(inwards, misses_input) || std::ranges::any_of(down, misses_input) ||
      std::ranges::any_of(across, misses_input)) {
    return std::nullopt;
  }

  const double cycles = vector_cycles(kernels, element_count(graph.shape(node.outputs[0])),
                                      2 * static_cast<double>(pooling.z.kernel * pooling.y.kernel *
                                                              pooling.x.kernel)) +
                        traffic_cycles(graph, site.layer());
  const auto lower = [=, &graph, &node, &kernels](StepBuilder& step) -> Kernel {
    const Shape& shape = graph.shape(node.inputs[0]);
    const std::size_t output_rank = graph.shape(node.outputs[0]).size();
    return WindowPool{&kernels,
                      pooling,
                      inwards,
                      down,
                      across,
                      shape[0],
                      shape[1],
                      read_matrix(step, graph, node.inputs[0], Layout::pixels(shape.size())),
                      write_matrix(step, graph, node.outputs[0], Layout::pixels(output_rank)),
                      cycles};
  };
  return Proposal{cycles, lower};
}

}  // namespace tachy::cpu
