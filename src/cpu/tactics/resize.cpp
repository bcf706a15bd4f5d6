// Resizing of up to three spatial axes in any mode, from the operator's own tables: each output
// pixel is a copy or a weighted sum of whole input pixels.

#include <array>

#include "cpu/lowering/cost.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "cpu/tactics/tactics.hpp"
#include "lowering/resizing.hpp"

namespace tachy::cpu {
namespace {

struct Blended {
  std::array<const float*, most_blended_pixels> pixels;
  std::array<float, most_blended_pixels> weights;
  std::size_t count = 0;

  /// Becomes the pixels that `position` of an axis takes from each of `outer`.
  void spread(const Blended& outer, const ops::ResizeAxis& axis, std::int64_t position,
              std::int64_t stride) {
    const auto first = static_cast<std::size_t>(position * axis.taps);
    const auto last = static_cast<std::size_t>((position + 1) * axis.taps);
    count = 0;
    for (std::size_t index = 0; index < outer.count; ++index) {
      for (std::size_t tap = first; tap < last; ++tap, ++count) {
        pixels[count] = outer.pixels[index] + axis.sources[tap] * stride;
        weights[count] = outer.weights[index] * axis.weights[tap];
      }
    }
  }
};

struct PixelResize {
  const KernelSet* kernels;
  ops::ResizeAxis z;
  ops::ResizeAxis y;
  ops::ResizeAxis x;
  Shape shape;  ///< Of the input, in five dimensions.
  Matrices input;
  Matrices output;
  double cycles;

  void operator()(const Frame& frame) const {
    const std::int64_t pixels = shape[0] * z.output * y.output * x.output;
    parallel_ranges(frame.pool(), pixels, cycles, [&](Range range, int /*thread*/) {
      for (std::int64_t pixel = range.first; pixel < range.end();) {
        const std::int64_t left = pixel % x.output;
        const std::int64_t count = std::min(x.output - left, range.end() - pixel);
        run_line(frame, pixel / x.output, {left, count},
                 output.at(frame) + pixel * output.row_stride);
        pixel += count;
      }
    });
  }

  void run_line(const Frame& frame, std::int64_t line, Range columns, float* target) const {
    const std::int64_t line_stride = shape[4] * input.row_stride;
    const std::int64_t plane_stride = shape[3] * line_stride;
    Blended lines;
    Blended taps;
    lines.pixels[0] = input.at(frame) + line / y.output / z.output * shape[2] * plane_stride;
    lines.weights[0] = 1;
    lines.count = 1;
    taps.spread(lines, z, line / y.output % z.output, plane_stride);
    lines.spread(taps, y, line % y.output, line_stride);
    for (std::int64_t column = columns.first; column < columns.end(); ++column) {
      taps.spread(lines, x, column, input.row_stride);
      if (taps.count == 1 && taps.weights[0] == 1) {
        kernels->copy_rows({taps.pixels[0], 0, target, 0, 1, shape[1]});
      } else {
        kernels->blend({taps.pixels.data(), taps.weights.data(),
                        static_cast<std::int64_t>(taps.count), shape[1], target});
      }
      target += output.row_stride;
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
                       cycles};
  };
  return Proposal{cycles, lower};
}

}  // namespace tachy::cpu
