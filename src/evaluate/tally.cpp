#include "evaluate/tally.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "evaluate/layer_errors.hpp"
#include "evaluate/pairing.hpp"

namespace tachy {
namespace {

/// The boxes of `ours` above `confidence`, and how many of them `theirs` has with an IoU of 0.5.
void count_boxes(std::span<const Prediction> ours, std::vector<Prediction> theirs, float confidence,
                 Agreement& agreement) {
  for (const Prediction& found : ours) {
    if (found.score <= confidence) break;
    const auto twin = std::ranges::find_if(theirs, [&](const Prediction& other) {
      return other.class_id == found.class_id && found.box && other.box &&
             overlap(*found.box, *other.box) >= 0.5F;
    });
    ++agreement.total;
    if (twin == theirs.end()) continue;
    ++agreement.agreeing;
    theirs.erase(twin);
  }
}

}  // namespace

Tally::Tally(AnswerSettings settings, std::optional<std::string> answers_from,
             const AnswerLimits& limits)
    : settings_(std::move(settings)), answers_from_(std::move(answers_from)), limits_(limits) {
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
  std::vector<Answers> expected = answers_of(reference, actual);
  std::vector<Answers> found = answers_of(actual, reference);
  const std::size_t samples = std::max(expected.size(), found.size());
  expected.resize(samples);
  found.resize(samples);
  for (std::size_t slot = 0; slot < samples; ++slot) add_answers(expected[slot], found[slot]);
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

std::vector<Answers> Tally::answers_of(const Observation& seen, const Observation& other) const {
  std::vector<Tensor> outputs;
  for (std::size_t index = 0; index < seen.outputs.size(); ++index) {
    const auto& [name, tensor] = seen.outputs[index];
    const bool is_wanted = answers_from_.value_or(name) == name;
    if (is_wanted && tensor && other.outputs[index].second) outputs.push_back(tensor);
  }
  // A box just above the threshold on one side may be just below it on the other.
  AnswerLimits lenient = limits_;
  lenient.confidence /= 2;
  try {
    return read_batch_answers(settings_, seen.inputs.empty() ? other.inputs : seen.inputs, outputs,
                              seen.framing, lenient);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return {Answers{}};
  }
}

void Tally::add_answers(const Answers& reference, const Answers& actual) {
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
