#include "tasks/graph_evidence.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "graph/operator.hpp"
#include "passes/pipeline.hpp"

namespace tachy {
namespace {

/// Dynamic sizes are 1, but for the picture's channels and sides.
Shape trial_shape(const GraphPort& port, const std::optional<Preprocessing>& picture) {
  Shape shape;
  if (!port.axes) return shape;
  for (const PortAxis& axis : *port.axes) shape.push_back(axis.size.value_or(1));
  if (picture && port.name == picture->input && shape.size() == 4) {
    const PictureAxes axes = axes_of(picture->order);
    shape[axes.channel] = channels_of(picture->colours);
    shape[axes.height] = picture->size.height;
    shape[axes.width] = picture->size.width;
  }
  return shape;
}

std::vector<Shape> trial_shapes(std::span<const GraphPort> ports,
                                const std::optional<Preprocessing>& picture) {
  std::vector<Shape> shapes(ports.size());
  std::ranges::transform(ports, shapes.begin(),
                         [&](const GraphPort& port) { return trial_shape(port, picture); });
  return shapes;
}

bool is_fixed_but_for_batch(const GraphPort& port) {
  const auto is_fixed = [](const PortAxis& axis) { return axis.size.has_value(); };
  return port.axes && std::ranges::all_of(std::views::drop(*port.axes, 1), is_fixed);
}

/// It keeps the values of its first input, and their order.
bool only_relabels(const Node* node) {
  if (node == nullptr) return false;
  const Traits traits = node->op->traits();
  return traits.converts || traits.movement == Movement::reshape;
}

/// The inputs that a node's values are picked, averaged or scaled from; empty if it does more.
std::span<const ValueId> passed_on(const Node* node) {
  if (node == nullptr) return {};
  // The arithmetic is what exporters put after a network's scores.
  if (is_any(node, {"Add", "Concat", "Div", "Max", "Mean", "Mul", "Sum"})) return node->inputs;
  const Traits traits = node->op->traits();
  const bool picks = traits.pooling != PoolingKind::none || traits.movement == Movement::slice ||
                     traits.movement == Movement::transpose ||
                     is_any(node, {"BatchNormalization", "Clip", "DepthToSpace", "Gather",
                                   "ReduceMax", "ReduceMean", "Resize"});
  if (picks || only_relabels(node)) return std::span(node->inputs).first(1);
  return {};
}

/// By value, the nodes that read its elements.
std::vector<std::vector<const Node*>> element_readers(const Graph& graph) {
  std::vector<std::vector<const Node*>> readers(graph.values.size());
  for (const Layer& layer : graph.layers) {
    for (const Node& node : layer.nodes) {
      if (node.op->traits().reads_only_shape) continue;
      for (const ValueId input : node.inputs) {
        if (input != no_value) readers[input].push_back(&node);
      }
    }
  }
  return readers;
}

}  // namespace

std::vector<passes::Affine> input_affines(const Graph& graph, ValueId input,
                                          std::int64_t channels) {
  const auto readers = element_readers(graph);
  std::vector<passes::Affine> affines(static_cast<std::size_t>(channels));
  for (ValueId value = input; value != no_value && readers[value].size() == 1;) {
    const Node& node = *readers[value].front();
    // The graph may have transposed the channels to either place.
    auto step = passes::channel_affines(graph, node, value, {channels, 2, 4});
    if (!step) step = passes::channel_affines(graph, node, value, {channels, 0, 4});
    if (step) {
      std::ranges::transform(affines, *step, affines.begin(), &passes::Affine::then);
    } else if (!node.op->traits().is_view() && !only_relabels(&node) &&
               !is_any(&node, {"Gather", "Resize"})) {
      break;
    }
    value = node.outputs.front();
  }
  return affines;
}

std::optional<std::vector<Shape>> output_shapes(const Graph& graph,
                                                const std::optional<Preprocessing>& picture) {
  if (std::ranges::all_of(graph.outputs, is_fixed_but_for_batch)) {
    return trial_shapes(graph.outputs, std::nullopt);
  }
  try {
    const Graph bound = passes::specialize(graph, trial_shapes(graph.inputs, picture));
    std::vector<Shape> outputs(bound.outputs.size());
    std::ranges::transform(bound.outputs, outputs.begin(), [&](const GraphPort& port) {
      const std::optional<TensorType>& type = bound.values[port.value].type;
      return type ? type->shape : Shape();
    });
    return outputs;
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return std::nullopt;
  }
}

bool is_any(const Node* node, std::initializer_list<std::string_view> names) {
  return node != nullptr && std::ranges::count(names, node->op->name()) != 0;
}

bool joins(const Node* node, std::size_t parts) {
  return is_any(node, {"Concat"}) && node->inputs.size() == parts;
}

const Node* Ancestry::maker(ValueId value) const {
  const Node* node = writers_[value];
  while (only_relabels(node)) node = writers_[node->inputs.front()];
  return node;
}

ScoreSource Ancestry::source(ValueId scores) const {
  std::set<ScoreSource> sources;
  std::set<ValueId> seen{scores};
  bool is_clipped = false;
  for (std::vector waiting{scores}; !waiting.empty();) {
    const ValueId value = waiting.back();
    waiting.pop_back();
    if (spells_out_sigmoid(writers_[value])) {
      sources.insert(ScoreSource::sigmoid);
      continue;
    }
    const std::span<const ValueId> inputs = passed_on(writers_[value]);
    is_clipped |= is_any(writers_[value], {"Clip"});
    if (inputs.empty() && !graph_.values[value].constant) sources.insert(kind_of(writers_[value]));
    for (const ValueId input : inputs) {
      if (seen.insert(input).second) waiting.push_back(input);
    }
  }
  // A clip may be what turns a linear layer's values into scores.
  if (is_clipped && sources.contains(ScoreSource::linear_layer)) return ScoreSource::unknown;
  // The probabilities of several heads do not sum to one, as those of a sigmoid do not.
  if (sources.contains(ScoreSource::sigmoid)) sources.erase(ScoreSource::softmax);
  return sources.size() == 1 ? *sources.begin() : ScoreSource::unknown;
}

bool Ancestry::mixes_probabilities(ValueId scores) const {
  const Node* const node = maker(scores);
  return is_any(node, {"Concat"}) && source(scores) == ScoreSource::unknown &&
         std::ranges::any_of(node->inputs, [&](ValueId part) { return holds_scores(part); });
}

bool Ancestry::is_selection(ValueId value) const {
  const auto is_fixed = [&](ValueId input) { return is_constant(input); };
  std::set<ValueId> seen{value, no_value};
  for (std::vector waiting{value}; !waiting.empty();) {
    const Node* const node = maker(waiting.back());
    waiting.pop_back();
    if (node == nullptr) continue;
    if (is_any(node, {"ArgMax", "ArgMin", "NonZero", "TopK", "Unique"})) return true;
    const bool keeps_selection =
        node->op->traits().movement != Movement::none ||
        is_any(node, {"Exp", "GatherElements", "GatherND", "LogSoftmax", "Sigmoid", "Softmax"}) ||
        (is_any(node, {"Add", "Div", "Mul", "Sub"}) && std::ranges::any_of(node->inputs, is_fixed));
    if (!keeps_selection) continue;
    for (const ValueId input : node->inputs) {
      if (seen.insert(input).second) waiting.push_back(input);
    }
  }
  return false;
}

bool Ancestry::has_fields_after_scores(ValueId boxes) const {
  const Node* last = maker(boxes);
  while (is_any(last, {"Transpose"})) last = maker(last->inputs.front());
  if (!is_any(last, {"Concat"})) return false;
  // YOLOv5 joins the fields of each grid, and then the grids.
  const Node* const back = maker(last->inputs.back());
  if (joins_more_to_scores(last) || joins_more_to_scores(back)) return true;
  // Older exports of YOLOv8 join the rest to a finished detector's output.
  return joins_boxes_to_scores(maker(last->inputs.front())) && !joins_boxes_to_scores(back);
}

bool Ancestry::is_constant(ValueId value) const {
  return static_cast<bool>(graph_.values[value].constant);
}

/// 1 / (1 + exp(-x)), exp(x) / (1 + exp(x)), or (1 + tanh(x)) / 2.
bool Ancestry::spells_out_sigmoid(const Node* node) const {
  // The node before at most two steps with scalars, if those come to this scale and offset.
  const auto before = [&](const Node* last, double scale, double offset) -> const Node* {
    passes::Affine affine;
    for (int steps = 0; steps < 2 && last != nullptr; ++steps) {
      const std::optional<passes::ScalarStep> step = passes::scalar_step(graph_, *last);
      if (!step) break;
      affine = step->affine.then(affine);
      last = maker(step->operand);
    }
    return affine.scale == scale && affine.offset == offset ? last : nullptr;
  };
  if (is_any(before(node, 0.5, 0.5), {"Tanh"})) return true;
  if (!is_any(node, {"Div", "Reciprocal"})) return false;
  const Node* const power = before(maker(node->inputs.back()), 1, 1);
  if (!is_any(power, {"Exp"})) return false;
  return node->inputs.size() == 1 || maker(node->inputs[0]) == power ||
         passes::scalar_beside(graph_, node->inputs[0], node->inputs[1]) == 1.0;
}

/// An angle comes from a sigmoid too, but is then scaled.
bool Ancestry::holds_scores(ValueId value) const {
  const Node* const node = maker(value);
  const bool is_scaled =
      is_any(node, {"Add", "Div", "Mul"}) &&
      std::ranges::any_of(node->inputs, [&](ValueId input) { return is_constant(input); });
  const ScoreSource kind = source(value);
  return !is_scaled && (kind == ScoreSource::sigmoid || kind == ScoreSource::softmax);
}

bool Ancestry::joins_more_to_scores(const Node* node) const {
  if (!is_any(node, {"Concat"}) || node->inputs.size() < 3) return false;
  const auto is_scores = [&](ValueId part) { return holds_scores(part); };
  return std::ranges::any_of(std::views::drop(node->inputs, 1), is_scores) &&
         !is_scores(node->inputs.back()) && !is_constant(node->inputs.back());
}

/// Concat(Concat(...) * strides, scores)
bool Ancestry::joins_boxes_to_scores(const Node* node) const {
  if (!joins(node, 2) || !holds_scores(node->inputs[1])) return false;
  const Node* const scaled = maker(node->inputs[0]);
  return is_any(scaled, {"Mul"}) && std::ranges::any_of(scaled->inputs, [&](ValueId factor) {
           return joins(maker(factor), 2);
         });
}

ScoreSource Ancestry::kind_of(const Node* node) const {
  if (node == nullptr) return ScoreSource::unknown;
  if (is_any(node, {"Softmax"})) return ScoreSource::softmax;
  const Traits traits = node->op->traits();
  if (traits.range == OutputRange::unit_interval) return ScoreSource::sigmoid;
  if (!traits.takes_quantized_weights && !is_any(node, {"LogSoftmax"})) return ScoreSource::unknown;
  // A matmul of probabilities may merge classes.
  return is_any(maker(node->inputs.front()), {"Softmax"}) ? ScoreSource::unknown
                                                          : ScoreSource::linear_layer;
}

}  // namespace tachy
