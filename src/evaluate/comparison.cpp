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
  Tally(const AnswerSettings& settings, const AnswerLimits& limits)
      : settings_(settings), limits_(limits) {}

  /// The outputs of both are aligned, and so are their inner tensors.
  void add(const Observation& reference, const Observation& actual) {
    ++result_.samples;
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
    add_answers(answers_of(reference), answers_of(actual));
  }

  /// `graph` names the layers; it is null if neither side is a model.
  Comparison finish(const Graph* graph) && {
    std::erase_if(result_.outputs, [&](const OutputDifference& row) {
      const bool unpaired = row.difference.is_empty() && row.difference.other_shapes() == 0;
      if (unpaired) result_.notes.push_back(fmt::format("only one side has '{}'", row.name));
      return unpaired;
    });
    const auto is_empty = [](const auto& row) { return row.difference.is_empty(); };
    // The number of boxes may rightly differ.
    if (std::ranges::all_of(result_.outputs, is_empty) &&
        result_.agreement.task != ModelTask::detect) {
      fail_invalid("no output can be compared: {}", other_shapes_);
    }
    std::erase_if(result_.layers, is_empty);
    if (graph != nullptr) trace_errors(*graph, result_.layers);
    result_.entry = find_entry(result_.layers);
    return std::move(result_);
  }

 private:
  /// Without predictions if the outputs make no sense, which is then a disagreement.
  [[nodiscard]] Answers answers_of(const Observation& seen) const {
    std::vector<Tensor> outputs;
    for (const auto& [name, tensor] : seen.outputs) {
      if (tensor) outputs.push_back(tensor);
    }
    // A box just above the threshold on one side may be just below it on the other.
    AnswerLimits lenient = limits_;
    lenient.confidence /= 2;
    try {
      return read_answers(settings_, outputs, seen.framing, lenient);
    } catch (const Error&) {
      return {};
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

  const AnswerSettings& settings_;
  AnswerLimits limits_;
  Comparison result_;
  std::string other_shapes_;
};

Comparison compare_models(const Contender& reference, const Contender& actual,
                          const ComparisonOptions& options) {
  RunningSide first(reference, options);
  RunningSide second(actual, options);
  std::vector<std::string> names;
  if (options.layers) names = common_names(second.visible_tensors(), first.visible_tensors());
  first.watch(names);
  second.watch(names);

  const AnswerSettings& settings = second.model().answers;
  Tally tally(settings.task ? settings : first.model().answers, options.limits);
  while (true) {
    std::optional<Observation> expected = first.next();
    const std::optional<Observation> seen = second.next();
    if (!expected && !seen) break;
    if (!expected || !seen) fail_invalid("the two models split the data into different samples");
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

  Tally tally(running.model().answers, options.limits);
  while (const std::optional<Observation> seen = running.next()) {
    const NamedTensors arrays = files.next(seen->source);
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
  Tally tally(options.answers, options.limits);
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
