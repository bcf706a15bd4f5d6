#include "evaluate/comparison.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "evaluate/comparison_side.hpp"
#include "evaluate/layer_errors.hpp"
#include "media/answers.hpp"
#include "media/picture_file.hpp"

namespace tachy {
namespace {

const Tensor* tensor_named(const NamedTensors& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensors::value_type::first);
  return found == tensors.end() ? nullptr : &found->second;
}

std::string list_names(const NamedTensors& tensors) {
  std::string text;
  for (const auto& [name, tensor] : tensors) {
    text +=
        fmt::format("{}'{}' ({})", text.empty() ? "" : ", ", name, format_shape(tensor.shape()));
  }
  return text.empty() ? "none" : text;
}

/// The outputs of `other` under the names and in the order of `leader`'s; empty where it has none.
/// Names decide, or, if none is shared, positions.
NamedTensors aligned_to(const NamedTensors& leader, const NamedTensors& other) {
  NamedTensors aligned;
  bool shares_a_name = false;
  for (const auto& [name, tensor] : leader) {
    const Tensor* const found = tensor_named(other, name);
    aligned.emplace_back(name, found != nullptr ? *found : Tensor());
    shares_a_name |= found != nullptr;
  }
  if (shares_a_name) return aligned;
  if (other.size() != leader.size() || other.empty()) {
    fail_invalid("the outputs cannot be paired: one side has {}, and the other {}",
                 list_names(leader), list_names(other));
  }
  for (std::size_t index = 0; index < other.size(); ++index) {
    aligned[index].second = other[index].second;
  }
  return aligned;
}

std::vector<std::string> common_names(std::vector<std::string> names,
                                      const std::vector<std::string>& others) {
  const std::set<std::string> known(others.begin(), others.end());
  std::erase_if(names, [&](const std::string& name) { return !known.contains(name); });
  return names;
}

std::string format_input_shapes(std::span<const Shape> shapes) {
  std::string text;
  for (const Shape& shape : shapes) text += (text.empty() ? "" : ", ") + format_shape(shape);
  return text;
}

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

class Tally {
 public:
  /// `answers_from` stands for `settings.output`, since each side has its own order.
  Tally(AnswerSettings settings, std::optional<std::string> answers_from,
        const AnswerLimits& limits)
      : settings_(std::move(settings)), answers_from_(std::move(answers_from)), limits_(limits) {
    settings_.output.reset();
  }

  /// Before the outputs are aligned.
  void note_unpaired(const NamedTensors& reference, const NamedTensors& actual) {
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

  /// The outputs of both are aligned, and so are their inner tensors.
  void add(const Observation& reference, const Observation& actual) {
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
      result_.layers[index].difference.add(reference.inner[index].second,
                                           actual.inner[index].second);
    }
    std::vector<Answers> expected = answers_of(reference, actual);
    std::vector<Answers> found = answers_of(actual, reference);
    const std::size_t samples = std::max(expected.size(), found.size());
    expected.resize(samples);
    found.resize(samples);
    for (std::size_t slot = 0; slot < samples; ++slot) add_answers(expected[slot], found[slot]);
    result_.samples += static_cast<std::int64_t>(samples);
  }

  /// `graph` names the layers; it is null if neither side is a model.
  Comparison finish(const Graph* graph) && {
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

 private:
  /// Whether it is new.
  bool note(const std::string& text) {
    if (std::ranges::count(result_.notes, text) != 0) return false;
    result_.notes.push_back(text);
    return true;
  }

  void check_inputs(const std::vector<Shape>& reference, const std::vector<Shape>& actual) {
    if (reference.empty() || actual.empty() || !other_inputs_.empty()) return;
    if (std::ranges::is_permutation(reference, actual)) return;
    other_inputs_ = fmt::format("the two sides get inputs of different shapes ({} and {})",
                                format_input_shapes(reference), format_input_shapes(actual));
  }

  /// From the outputs that `other` has too. Without predictions if they make no sense, which is
  /// then a disagreement.
  [[nodiscard]] std::vector<Answers> answers_of(const Observation& seen,
                                                const Observation& other) const {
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
      return read_batch_answers(settings_, seen.inputs.empty() ? other.inputs : seen.inputs,
                                outputs, seen.framing, lenient);
    } catch (const Error&) {
      return {Answers{}};
    }
  }

  void add_answers(const Answers& reference, const Answers& actual) {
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

  AnswerSettings settings_;
  std::optional<std::string> answers_from_;
  AnswerLimits limits_;
  Comparison result_;
  std::string other_shapes_;
  std::string other_inputs_;
};

Tally tally_for(const CompiledModel& model, const AnswerLimits& limits) {
  std::optional<std::string> answers_from;
  if (const auto output = model.answers.output) answers_from = model.graph.outputs[*output].name;
  return {model.answers, answers_from, limits};
}

/// The saved arrays that stand for outputs. A dump of inner tensors also holds some that were fused
/// away, so there only the model's own outputs count.
NamedTensors outputs_among(NamedTensors arrays, const Graph& graph) {
  const auto is_in = [](const auto& named, const auto& array) {
    return std::ranges::any_of(named, [&](const auto& each) { return each.name == array.first; });
  };
  std::erase_if(arrays, [&](const auto& array) { return is_in(graph.inputs, array); });
  const auto is_no_output = [&](const auto& array) { return !is_in(graph.outputs, array); };
  const auto is_inner = [&](const auto& array) {
    return is_no_output(array) && is_in(graph.values, array);
  };
  if (std::ranges::any_of(arrays, is_inner)) std::erase_if(arrays, is_no_output);
  return arrays;
}

Comparison compare_models(const Contender& reference, const Contender& actual,
                          const ComparisonOptions& options) {
  RunningSide first(reference, options);
  RunningSide second(actual, options);
  std::vector<std::string> names;
  if (options.layers) names = common_names(second.visible_tensors(), first.visible_tensors());
  first.watch(names);
  second.watch(names);

  const AnswerSettings& settings = second.model().answers;
  Tally tally =
      tally_for(settings.task || settings.output ? second.model() : first.model(), options.limits);
  while (true) {
    std::optional<Observation> expected = first.next();
    const std::optional<Observation> seen = second.next();
    if (!expected && !seen) break;
    if (!expected || !seen) fail_invalid("the two models split the data into different samples");
    tally.note_unpaired(expected->outputs, seen->outputs);
    expected->outputs = aligned_to(seen->outputs, expected->outputs);
    tally.add(*expected, *seen);
    options.progress(second.done());
  }
  return std::move(tally).finish(&second.model().graph);
}

Comparison compare_with_saved(const Contender& model, const Contender& saved,
                              bool saved_is_reference, const ComparisonOptions& options) {
  RunningSide running(model, options);
  SavedSide files(saved.path);
  std::vector<std::string> names;
  if (options.layers) {
    names = common_names(running.visible_tensors(), files.names(running.upcoming_source()));
  }
  running.watch(names);

  Tally tally = tally_for(running.model(), options.limits);
  while (const std::optional<Observation> seen = running.next()) {
    const NamedTensors arrays = files.next(seen->source);
    const NamedTensors outputs = outputs_among(arrays, running.model().graph);
    tally.note_unpaired(saved_is_reference ? outputs : seen->outputs,
                        saved_is_reference ? seen->outputs : outputs);
    const auto parts_like = [&](const NamedTensors& partners) {
      NamedTensors parts = aligned_to(partners, arrays);
      for (std::size_t index = 0; index < parts.size(); ++index) {
        Tensor& part = parts[index].second;
        if (part) part = files.part_like(part, partners[index].second);
      }
      return parts;
    };
    Observation stored{.outputs = parts_like(seen->outputs), .framing = seen->framing};
    const auto is_stored = [&](const auto& inner) { return tensor_named(arrays, inner.first); };
    if (!seen->inner.empty() && std::ranges::all_of(seen->inner, is_stored)) {
      stored.inner = parts_like(seen->inner);
    }
    tally.add(saved_is_reference ? stored : *seen, saved_is_reference ? *seen : stored);
    options.progress(running.done());
  }
  files.expect_used_up();
  return std::move(tally).finish(&running.model().graph);
}

/// The samples of a single output go one by one, so that their answers count.
void add_saved(Tally& tally, const NamedTensors& reference, const NamedTensors& actual,
               const ComparisonOptions& options) {
  tally.note_unpaired(reference, actual);
  const Framing framing{options.input, options.input, options.input};
  Observation expected{.outputs = aligned_to(actual, reference), .framing = framing};
  Observation seen{.outputs = actual, .framing = framing};
  const Tensor whole = actual.front().second;
  const Tensor whole_reference = expected.outputs.front().second;
  const bool is_stack = actual.size() == 1 && whole.shape().size() > 1 && whole.size() != 0 &&
                        whole.shape() == whole_reference.shape();
  const std::int64_t count = is_stack ? whole.shape().front() : 1;
  for (std::int64_t sample = 0; sample < count; ++sample) {
    expected.outputs.front().second = sample_of(whole_reference, sample, count);
    seen.outputs.front().second = sample_of(whole, sample, count);
    tally.add(expected, seen);
  }
}

Comparison compare_saved(const Contender& reference, const Contender& actual,
                         const ComparisonOptions& options) {
  if ((kind_of_file(reference.path) == FileKind::tensors) !=
      (kind_of_file(actual.path) == FileKind::tensors)) {
    fail_invalid("expected two files of outputs or two folders, found one of each");
  }
  SavedSide first(reference.path);
  SavedSide second(actual.path);
  Tally tally(options.answers, options.answers_from, options.limits);
  const DataListing listing = list_data(reference.path);
  if (list_data(actual.path).items.size() != listing.items.size()) {
    fail_invalid("the two folders hold different numbers of files");
  }
  for (const DataItem& item : listing.items) {
    add_saved(tally, first.next(item.path), second.next(item.path), options);
  }
  return std::move(tally).finish(nullptr);
}

}  // namespace

Comparison compare(const Contender& reference, const Contender& actual,
                   const ComparisonOptions& options) {
  if (reference.model && actual.model) return compare_models(reference, actual, options);
  if (actual.model) return compare_with_saved(actual, reference, true, options);
  if (reference.model) return compare_with_saved(reference, actual, false, options);
  return compare_saved(reference, actual, options);
}

}  // namespace tachy
