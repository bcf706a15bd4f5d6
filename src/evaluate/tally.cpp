#include "evaluate/tally.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "tasks/detections.hpp"

namespace tachy {
namespace {

/// The boxes of `ours` above `confidence`, and how many of them `theirs` has with an IoU of 0.5.
void count_boxes(std::span<const Prediction> ours, std::vector<Prediction> theirs, float confidence,
                 Agreement& agreement) {
  for (const Prediction& found : ours) {
    if (found.score <= confidence) break;
    const auto twin = std::ranges::find_if(theirs, [&](const Prediction& other) {
      return other.class_id == found.class_id && found.box && other.box &&
             box_iou(*found.box, *other.box) >= 0.5F;
    });
    ++agreement.total;
    if (twin == theirs.end()) continue;
    ++agreement.agreeing;
    theirs.erase(twin);
  }
}

/// Names each row, which has its `tensor` and `difference`, after its layer in `graph`, and finds
/// the error that it inherits.
void trace_errors(const Graph& graph, std::span<LayerDifference> rows) {
  std::map<std::string_view, LayerDifference*> by_tensor;
  for (LayerDifference& row : rows) by_tensor.emplace(row.tensor, &row);

  // A value that was not compared passes on what reached it.
  std::vector<double> errors(graph.values.size());
  const auto settle = [&](ValueId id, double inherited, const Source& source) {
    const auto found = by_tensor.find(graph.values[id].name);
    errors[id] = inherited;
    if (found == by_tensor.end()) return;
    LayerDifference& row = *found->second;
    row.name = source.name;
    row.op = source.op;
    row.inherited = inherited;
    errors[id] = row.difference.relative_l2();
  };
  for (const GraphPort& port : graph.inputs) settle(port.value, 0, {port.name, "input"});
  for (const Layer& layer : graph.layers) {
    for (const Node& node : layer.nodes) {
      double inherited = 0;
      for (const ValueId id : node.inputs) {
        if (id != no_value) inherited = std::max(inherited, errors[id]);
      }
      for (const ValueId id : node.outputs) {
        if (id == no_value) continue;
        const Source unnamed{graph.values[id].name, std::string(layer.main().op->name())};
        settle(id, inherited, layer.sources.empty() ? unnamed : layer.sources.front());
      }
    }
  }
}

/// The first row to have NaN or infinity, or else the one whose error is the largest multiple of
/// what it inherits; `nullopt` if all rows are exact.
std::optional<std::size_t> find_entry(std::span<const LayerDifference> rows) {
  // Without it, the first rounding of a float would be infinitely more than nothing.
  constexpr double rounding = 1e-6;
  std::optional<std::size_t> entry;
  double steepest = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const LayerDifference& row = rows[index];
    if (row.difference.non_finite() != 0) return index;
    const double growth = row.difference.relative_l2() / (row.inherited + rounding);
    if (growth > steepest) {
      steepest = growth;
      entry = index;
    }
  }
  return entry;
}

}  // namespace

Tally::Tally(Postprocessing settings, std::optional<std::string> output_name,
             PredictionLimits limits)
    : settings_(std::move(settings)),
      output_name_(std::move(output_name)),
      limits_(std::move(limits)) {
  settings_.output.reset();
}

void Tally::note_unpaired(const NamedTensors& reference, const NamedTensors& actual) {
  const auto lacking = [](const NamedTensors& ours, const NamedTensors& theirs) {
    std::vector<std::string> names;
    for (const auto& [name, tensor] : ours) {
      if (tensor_named(theirs, name) == nullptr) names.push_back(name);
    }
    return names;
  };
  const std::vector<std::string> missing = lacking(reference, actual);
  if (missing.size() == reference.size()) return;  // They are paired by position.
  for (const std::string& name : missing) {
    if (note(fmt::format("only the reference has '{}', so it is not compared", name))) {
      result_.missing.push_back(name);
    }
  }
  for (const std::string& name : lacking(actual, reference)) {
    note(fmt::format("the reference has no '{}', so it is not compared", name));
  }
}

void Tally::add(const Observation& reference, const Observation& actual) {
  check_inputs(reference.inputs, actual.inputs);
  result_.outputs.resize(std::max(result_.outputs.size(), reference.outputs.size()));
  for (std::size_t index = 0; index < reference.outputs.size(); ++index) {
    const auto& [name, tensor] = reference.outputs[index];
    result_.outputs[index].name = name;
    if (!tensor || !actual.outputs[index].second) continue;
    Difference& difference = result_.outputs[index].difference;
    difference.add(tensor, actual.outputs[index].second);
    if (difference.is_empty() && other_shapes_.empty()) {
      other_shapes_ = fmt::format("'{}' is {} on one side and {} on the other", name,
                                  format_shape(tensor.shape()),
                                  format_shape(actual.outputs[index].second.shape()));
    }
  }
  const std::size_t inner = std::min(reference.inner.size(), actual.inner.size());
  result_.layers.resize(std::max(result_.layers.size(), inner));
  for (std::size_t index = 0; index < inner; ++index) {
    result_.layers[index].tensor = reference.inner[index].first;
    result_.layers[index].difference.add(reference.inner[index].second, actual.inner[index].second);
  }
  std::vector<TaskResult> expected = predictions_of(reference, actual);
  std::vector<TaskResult> found = predictions_of(actual, reference);
  const std::size_t samples = std::max(expected.size(), found.size());
  expected.resize(samples);
  found.resize(samples);
  for (std::size_t slot = 0; slot < samples; ++slot) add_predictions(expected[slot], found[slot]);
  result_.samples += static_cast<std::int64_t>(samples);
}

Comparison Tally::finish(const Graph* graph) && {
  std::erase_if(result_.outputs, [](const OutputDifference& row) {
    return row.difference.is_empty() && row.difference.other_shapes() == 0;
  });
  const auto is_empty = [](const auto& row) { return row.difference.is_empty(); };
  // The number of boxes may rightly differ.
  if (std::ranges::all_of(result_.outputs, is_empty) &&
      result_.agreement.task != ModelTask::detect) {
    fail_invalid("no output can be compared: {}{}", other_shapes_,
                 other_inputs_.empty() ? "" : "; " + other_inputs_);
  }
  result_.inputs_differ = !other_inputs_.empty();
  if (result_.inputs_differ) {
    note(other_inputs_ + ", so no layer is blamed; --size or --shape can make them alike");
    result_.layers.clear();
  }
  std::erase_if(result_.layers, is_empty);
  if (graph != nullptr) trace_errors(*graph, result_.layers);
  result_.entry = find_entry(result_.layers);
  return std::move(result_);
}

bool Tally::note(const std::string& text) {
  if (std::ranges::count(result_.notes, text) != 0) return false;
  result_.notes.push_back(text);
  return true;
}

void Tally::check_inputs(const std::vector<Shape>& reference, const std::vector<Shape>& actual) {
  if (reference.empty() || actual.empty() || !other_inputs_.empty()) return;
  if (std::ranges::is_permutation(reference, actual)) return;
  other_inputs_ = fmt::format("the two sides get inputs of different shapes ({} and {})",
                              describe_shapes(reference), describe_shapes(actual));
}

std::vector<TaskResult> Tally::predictions_of(const Observation& seen,
                                              const Observation& other) const {
  std::vector<Tensor> outputs;
  for (std::size_t index = 0; index < seen.outputs.size(); ++index) {
    const auto& [name, tensor] = seen.outputs[index];
    const bool is_wanted = output_name_.value_or(name) == name;
    if (is_wanted && tensor && other.outputs[index].second) outputs.push_back(tensor);
  }
  // A box just above the threshold on one side may be just below it on the other.
  PredictionLimits lenient = limits_;
  lenient.confidence /= 2;
  try {
    return postprocess_batch(settings_, seen.inputs.empty() ? other.inputs : seen.inputs, outputs,
                             seen.transform, lenient);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return {TaskResult{}};
  }
}

void Tally::add_predictions(const TaskResult& reference, const TaskResult& actual) {
  if (settings_.task == ModelTask::semantic) return;
  Agreement& agreement = result_.agreement;
  agreement.task = std::max({agreement.task, reference.format.task, actual.format.task});
  if (agreement.task == ModelTask::classify) {
    ++agreement.total;
    if (!reference.predictions.empty() && !actual.predictions.empty() &&
        reference.predictions.front().class_id == actual.predictions.front().class_id) {
      ++agreement.agreeing;
    }
  } else {
    count_boxes(reference.predictions, actual.predictions, limits_.confidence, agreement);
    count_boxes(actual.predictions, reference.predictions, limits_.confidence, agreement);
  }
}

}  // namespace tachy
