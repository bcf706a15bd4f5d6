// Resizing of height and width in any mode, from the operator's own tables: each output pixel is a
// copy or a weighted sum of whole input pixels.

#include "ops/resize.hpp"

#include <array>

#include "cpu/lowering/cost.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {
namespace {

constexpr std::int64_t most_blended_pixels = 256;

struct PixelResize {
  const KernelSet* kernels;
  ops::ResizeAxis y;
  ops::ResizeAxis x;
  Shape shape;  ///< Of the input.
  Matrices input;
  Matrices output;
  double cycles;

  void operator()(const Frame& frame) const {
    parallel_ranges(frame.pool(), shape[0] * y.output, cycles, [&](Range lines, int /*thread*/) {
      for (std::int64_t line = lines.first; line < lines.end(); ++line) {
        run_line(input.at(frame) + line / y.output * shape[2] * shape[3] * input.row_stride,
                 line % y.output, output.at(frame) + line * x.output * output.row_stride);
      }
    });
  }

  void run_line(const float* image, std::int64_t line, float* target) const {
    std::array<const float*, most_blended_pixels> pixels;
    std::array<float, most_blended_pixels> weights;
    const auto taps_of = [](const ops::ResizeAxis& axis, std::int64_t position) {
      return std::pair(static_cast<std::size_t>(position * axis.taps),
                       static_cast<std::size_t>((position + 1) * axis.taps));
    };
    const auto [top, bottom] = taps_of(y, line);
    for (std::int64_t column = 0; column < x.output; ++column, target += output.row_stride) {
      const auto [left, right] = taps_of(x, column);
      std::size_t count = 0;
      for (std::size_t down = top; down < bottom; ++down) {
        for (std::size_t across = left; across < right; ++across, ++count) {
          pixels[count] =
              image + (y.sources[down] * shape[3] + x.sources[across]) * input.row_stride;
          weights[count] = y.weights[down] * x.weights[across];
        }
      }
      if (count == 1 && weights[0] == 1) {
        kernels->copy_rows({pixels[0], 0, target, 0, 1, shape[1]});
      } else {
        kernels->blend(
            {pixels.data(), weights.data(), static_cast<std::int64_t>(count), shape[1], target});
      }
    }
  }
};

}  // namespace

Offer propose_resize(const Site& site, const KernelSet& kernels) {
  const Graph& graph = site.graph;
  const Node& node = site.layer().main();
  const auto* resize = node.op->as<ops::Resize>();
  if (resize == nullptr || !is_float32(graph, node.inputs[0]) ||
      graph.shape(node.inputs[0]).size() != 4) {
    return std::nullopt;
  }
  const auto operands = graph.operands(node);
  const auto axes = operands ? resize->sampling(*operands) : std::nullopt;
  if (!axes || !(*axes)[0].unchanged || !(*axes)[1].unchanged) return std::nullopt;
  const ops::ResizeAxis& y = (*axes)[2];
  const ops::ResizeAxis& x = (*axes)[3];
  if (!y.extrapolated.empty() || !x.extrapolated.empty() || y.taps * x.taps > most_blended_pixels) {
    return std::nullopt;
  }

  const double cycles = vector_cycles(kernels, element_count(graph.shape(node.outputs[0])),
                                      2 * static_cast<double>(y.taps * x.taps)) +
                        traffic_cycles(graph, site.layer());
  const auto lower = [=, &graph, &node, &kernels](StepBuilder& step) -> Kernel {
    return PixelResize{&kernels,
                       y,
                       x,
                       graph.shape(node.inputs[0]),
                       read_matrix(step, graph, node.inputs[0], Layout::pixels(4)),
                       write_matrix(step, graph, node.outputs[0], Layout::pixels(4)),
                       cycles};
  };
  return Proposal{cycles, lower};
}

}  // namespace tachy::cpu
