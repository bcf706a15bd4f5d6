// Resizing of up to three spatial axes in any mode, from the operator's own tables. The input lines
// under an output line are blended into one, which is then resampled along its length.

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "cpu/lowering/cost.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "cpu/tactics/tactics.hpp"
#include "lowering/resizing.hpp"

namespace tachy::cpu {
namespace {

/// The input lines under one output line.
struct Lines {
  std::array<const float*, most_blended_pixels> starts;
  std::array<float, most_blended_pixels> weights;
  std::size_t count = 0;
};

/// The input positions that an axis reads. Neighbours form one run if they are `contiguous`.
std::vector<Range> runs_read_by(const ops::ResizeAxis& axis, bool contiguous) {
  std::vector<std::int64_t> positions = axis.sources;
  std::ranges::sort(positions);
  std::vector<Range> runs;
  for (const std::int64_t position : positions) {
    if (runs.empty() || position > runs.back().end() ||
        (position == runs.back().end() && !contiguous)) {
      runs.push_back({position, 1});
    } else if (position == runs.back().end()) {
      ++runs.back().count;
    }
  }
  return runs;
}

struct PixelResize {
  const KernelSet* kernels;
  ops::ResizeAxis z;
  ops::ResizeAxis y;
  ops::ResizeAxis x;
  Shape shape;  ///< Of the input, in five dimensions.
  Matrices input;
  Matrices output;
  Scratch blended;
  double cycles;
  std::vector<Range> used_columns = runs_read_by(x, input.row_stride == shape[1]);
  bool copies_pixels = x.taps == 1 && std::ranges::count(x.weights, 1) == x.output;

  void operator()(const Frame& frame) const {
    const std::int64_t pixels = shape[0] * z.output * y.output * x.output;
    parallel_ranges(frame.pool(), pixels, cycles, [&](Range range, int thread) {
      for (std::int64_t pixel = range.first; pixel < range.end();) {
        const std::int64_t left = pixel % x.output;
        const std::int64_t count = std::min(x.output - left, range.end() - pixel);
        run_line(frame, thread, pixel / x.output, {left, count});
        pixel += count;
      }
    });
  }

  [[nodiscard]] Lines lines_under(const Frame& frame, std::int64_t line) const {
    const std::int64_t line_stride = shape[4] * input.row_stride;
    const std::int64_t plane_stride = shape[3] * line_stride;
    const float* image = input.at(frame) + line / y.output / z.output * shape[2] * plane_stride;
    const Range inwards{line / y.output % z.output * z.taps, z.taps};
    const Range down{line % y.output * y.taps, y.taps};
    Lines lines;
    for (std::int64_t i = inwards.first; i < inwards.end(); ++i) {
      for (std::int64_t j = down.first; j < down.end(); ++j, ++lines.count) {
        lines.starts[lines.count] =
            image + z.sources[i] * plane_stride + y.sources[j] * line_stride;
        lines.weights[lines.count] = z.weights[i] * y.weights[j];
      }
    }
    return lines;
  }

  /// Into dense pixels.
  void blend(Lines& lines, float* target) const {
    std::int64_t at = 0;
    for (const Range run : used_columns) {
      for (const float*& start : std::span(lines.starts).first(lines.count)) {
        start += (run.first - at) * input.row_stride;
      }
      at = run.first;
      kernels->blend({lines.starts.data(), lines.weights.data(),
                      static_cast<std::int64_t>(lines.count), run.count * shape[1],
                      target + run.first * shape[1]});
    }
  }

  void run_line(const Frame& frame, int thread, std::int64_t line, Range columns) const {
    Lines lines = lines_under(frame, line);
    LineResampling across{
        .source = lines.starts[0],
        .source_stride = input.row_stride,
        .positions = x.sources.data() + columns.first * x.taps,
        .weights = x.weights.data() + columns.first * x.taps,
        .taps = x.taps,
        .pixels = columns.count,
        .channels = shape[1],
        .target = output.at(frame) + (line * x.output + columns.first) * output.row_stride,
        .target_stride = output.row_stride};
    if (lines.count > 1 || lines.weights[0] != 1) {
      blend(lines, frame.at(blended, thread));
      across.source = frame.at(blended, thread);
      across.source_stride = shape[1];
    } else if (copies_pixels) {
      copy(across);
      return;
    }
    kernels->resample(across);
  }

  /// Unlike a product with 1, it keeps denormals and the sign of zero.
  void copy(const LineResampling& line) const {
    for (std::int64_t pixel = 0; pixel < line.pixels; ++pixel) {
      kernels->copy_rows({line.source + line.positions[pixel] * line.source_stride, 0,
                          line.target + pixel * line.target_stride, 0, 1, line.channels});
    }
  }
};

}  // namespace

Offer propose_resize(const Site& site, const KernelSet& kernels) {
  const Graph& graph = site.graph;
  const Node& node = site.layer().main();
  const auto found = Resizing::of(graph, node);
  if (!found) return std::nullopt;
  const std::size_t rank = graph.shape(node.inputs[0]).size();
  const double cycles = vector_cycles(kernels, element_count(graph.shape(node.outputs[0])),
                                      2 * static_cast<double>(found->taps)) +
                        traffic_cycles(graph, site.layer());
  const auto lower = [=, axes = found->axes, shape = found->input, &graph, &node,
                      &kernels](StepBuilder& step) -> Kernel {
    return PixelResize{&kernels,
                       axes[0],
                       axes[1],
                       axes[2],
                       shape,
                       read_matrix(step, graph, node.inputs[0], Layout::pixels(rank)),
                       write_matrix(step, graph, node.outputs[0], Layout::pixels(rank)),
                       step.thread_scratch(shape[4] * shape[1] * float_bytes),
                       cycles};
  };
  return Proposal{cycles, lower};
}

}  // namespace tachy::cpu
