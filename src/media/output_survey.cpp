#include "media/output_survey.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <string_view>

#include "graph/fixed_port.hpp"
#include "graph/operator.hpp"
#include "media/output_format.hpp"
#include "passes/pipeline.hpp"
#include "tachy/error.hpp"

namespace tachy {
namespace {

/// Late sizes are 1, but for the picture's channels and sides.
Shape trial_shape(const GraphPort& port, const Preprocessing& settings) {
  Shape shape;
  if (!port.axes) return shape;
  for (const PortAxis& axis : *port.axes) shape.push_back(axis.size.value_or(1));
  if (port.name == settings.input && shape.size() == 4) {
    const PictureAxes axes = axes_of(settings.order);
    shape[axes.channel] = channels_of(settings.colours);
    shape[axes.height] = settings.size.height;
    shape[axes.width] = settings.size.width;
  }
  return shape;
}

/// Empty where data decides.
std::vector<Shape> trial_output_shapes(const Graph& graph, const Preprocessing& settings) {
  std::vector<Shape> inputs(graph.inputs.size());
  std::ranges::transform(graph.inputs, inputs.begin(),
                         [&](const GraphPort& port) { return trial_shape(port, settings); });
  const Graph bound = passes::specialize(graph, inputs);
  std::vector<Shape> outputs(bound.outputs.size());
  std::ranges::transform(bound.outputs, outputs.begin(), [&](const GraphPort& port) {
    const std::optional<TensorType>& type = bound.values[port.value].type;
    return type ? type->shape : Shape();
  });
  return outputs;
}

bool is_unbounded_sum(const Graph& graph, ValueId value) {
  constexpr auto sums = std::to_array<std::string_view>({"Add", "Conv", "Gemm", "MatMul", "Sub"});
  constexpr auto bounds = std::to_array<std::string_view>(
      {"Clip", "Div", "HardSigmoid", "Reciprocal", "Sigmoid", "Softmax"});
  for (const Layer& layer : std::views::reverse(graph.layers)) {
    for (const Node& node : std::views::reverse(layer.nodes)) {
      if (std::ranges::count(node.outputs, value) == 0) continue;
      if (std::ranges::count(sums, node.op->name()) != 0) return true;
      if (std::ranges::count(bounds, node.op->name()) != 0 || node.inputs.empty()) return false;
      value = node.inputs.front();
    }
  }
  return false;
}

}  // namespace

bool evidently_detects(const Graph& graph, const Preprocessing& settings,
                       std::optional<std::size_t> output) {
  const auto may_hold_boxes = [](const GraphPort& port) {
    return !port.axes || port.axes->size() == 3;
  };
  if (std::ranges::none_of(graph.outputs, may_hold_boxes)) return false;
  std::optional<std::vector<Shape>> shapes = fixed_shapes(graph.outputs);
  try {
    if (!shapes) shapes = trial_output_shapes(graph, settings);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return false;  // The model does not take a picture of this size.
  }
  return output_format({.output = output}, *shapes, settings.size).task == ModelTask::detect;
}

bool gives_lone_logit(const Graph& graph, std::optional<std::size_t> output) {
  const auto is_one = [](const PortAxis& axis) { return axis.size.value_or(1) == 1; };
  for (std::size_t index = 0; index < graph.outputs.size(); ++index) {
    const GraphPort& port = graph.outputs[index];
    const bool is_lone = !port.axes || std::ranges::all_of(std::views::drop(*port.axes, 1), is_one);
    if (is_lone && output.value_or(index) == index) return is_unbounded_sum(graph, port.value);
  }
  return false;
}

}  // namespace tachy
