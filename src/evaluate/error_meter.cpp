#include "evaluate/error_meter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "graph/operator.hpp"
#include "tasks/graph_evidence.hpp"
#include "tasks/picture_feed.hpp"
#include "tasks/picture_options.hpp"
#include "tasks/postprocess.hpp"

namespace tachy {
namespace {

/// With this many boxes in each feed, a reading of boxes is steady.
constexpr std::size_t steady_boxes = 100;

const PredictionLimits all_classes{.top = std::numeric_limits<std::int64_t>::max(),
                                   .confidence = 0.1F};
const PredictionLimits all_candidates{
    .confidence = 0.02F, .iou = 1, .most_boxes = 2000, .every_class = true};

/// Weights so few only decode: they transform coordinates, or project a softmax.
constexpr std::size_t most_decoding_weights = 64;

bool reads_elements(const Layer& layer) { return !layer.main().op->traits().reads_only_shape; }

bool selects_rows(const Operator& op) {
  return op.name() == "TopK" || (op.as<DataDependent>() != nullptr && subgraphs_of(op).empty());
}

bool has_trained_weights(const Graph& graph, const Node& node) {
  if (node.op->kind() != OperatorKind::multiply_accumulate || node.inputs.size() < 2) return false;
  const Tensor& weights = graph.values[node.inputs[1]].constant;
  return weights && weights.size() > most_decoding_weights;
}

bool any_marked(const std::vector<bool>& marks, const std::vector<ValueId>& values) {
  return std::ranges::any_of(values, [&](ValueId id) { return id != no_value && marks[id]; });
}

/// The results of the convolutions and matmuls that no other follows, and that a decoding head
/// reads.
std::vector<ValueId> find_head_inputs(const Graph& graph) {
  std::vector<bool> is_followed(graph.values.size());
  std::vector<bool> feeds_head(graph.values.size());
  for (const GraphPort& port : graph.outputs) feeds_head[port.value] = !is_floating(port.type);
  std::vector<ValueId> results;
  for (const Layer& layer : graph.layers | std::views::reverse) {
    if (!reads_elements(layer)) continue;
    const Node& node = layer.main();
    const bool is_trained = has_trained_weights(graph, node);
    const bool followed = any_marked(is_followed, layer.outputs());
    const bool in_head = any_marked(feeds_head, layer.outputs());
    if (is_trained && in_head && !followed && layer.outputs().front() != no_value) {
      results.push_back(layer.outputs().front());
    }
    const bool decodes = node.op->name() == "Concat" || selects_rows(*node.op);
    for (const ValueId id : layer.inputs()) {
      is_followed[id] = is_followed[id] || is_trained || followed;
      feeds_head[id] = feeds_head[id] || decodes || in_head;
    }
  }
  return results;
}

/// Whether each value comes after a TopK, or after an operator that keeps as many rows as the data
/// decides.
std::vector<bool> find_selections(const Graph& graph) {
  std::vector<bool> is_selection(graph.values.size());
  for (const Layer& layer : graph.layers) {
    const bool selected = selects_rows(*layer.main().op) ||
                          (reads_elements(layer) && any_marked(is_selection, layer.inputs()));
    for (const ValueId id : layer.outputs()) {
      if (id != no_value) is_selection[id] = selected;
    }
  }
  return is_selection;
}

}  // namespace

ErrorMeter::ErrorMeter(const CompiledModel& reference, std::span<const Feed> feeds,
                       std::shared_ptr<const Backend> backend, int threads)
    : postprocessing_(reference.postprocessing),
      preprocessing_(preprocessing_of(reference)),
      inputs_(reference.graph.inputs),
      backend_(std::move(backend)),
      threads_(threads),
      head_inputs_(find_head_inputs(reference.graph)),
      feeds_(feeds.begin(), feeds.end()) {
  const std::vector<bool> is_selection = find_selections(reference.graph);
  for (const GraphPort& port : reference.graph.outputs) {
    is_selection_.push_back(is_selection[port.value]);
  }
  for (const ValueId id : head_inputs_) is_selection_.push_back(is_selection[id]);

  Probe probe(reference.graph, head_inputs_, backend_, threads_);
  for (const Feed& feed : feeds_) expected_.push_back(summarize(probe, feed));
  for (std::size_t index = 0; index < is_selection_.size(); ++index) {
    is_pooled_.push_back(std::ranges::all_of(
        expected_, [&](const RunSummary& each) { return each.tensors[index].may_be_near_zero(); }));
  }
  measures_ = choose_measures(reference.graph);
}

std::vector<Measure> ErrorMeter::choose_measures(const Graph& reference) const {
  const OutputFormat& format = expected_.front().format;
  const bool has_more =
      reference.outputs.size() > 1 || postprocessing_.task.value_or(format.task) != format.task;
  const auto with_tensors_if = [](bool needs_them, Measure task) {
    return needs_them ? std::vector{task, Measure::tensors} : std::vector{task};
  };

  // Boxes that a user would never be shown say too little.
  const auto shows_a_box = [](const RunSummary& each) {
    return std::ranges::any_of(each.detections, [](const Detections& boxes) {
      return !boxes.found.empty() && boxes.found.front().score > PredictionLimits().confidence;
    });
  };
  if (std::ranges::any_of(expected_, shows_a_box)) return with_tensors_if(has_more, Measure::boxes);

  const auto has_classes = [](const RunSummary& each) { return !each.probabilities.empty(); };
  if (!std::ranges::all_of(expected_, has_classes) || is_selection_[format.output]) {
    return {Measure::tensors};
  }
  // A row of numbers may be an embedding, whose softmax would hide any error.
  const bool is_stated = postprocessing_.task.has_value();
  const bool looks_so =
      Ancestry(reference).source(reference.outputs[format.output].value) != ScoreSource::unknown;
  if (is_stated && looks_so) {
    return with_tensors_if(has_more || !tells_classes_apart(), Measure::classes);
  }
  if (is_stated || looks_so) return {Measure::tensors, Measure::classes};
  return {Measure::tensors};
}

/// Whether the reference clearly prefers different classes for different samples.
bool ErrorMeter::tells_classes_apart() const {
  constexpr float clear_lead = 0.2F;  // Over an even share.
  std::set<std::ptrdiff_t> preferred;
  for (const RunSummary& each : expected_) {
    for (const std::vector<float>& scores : each.probabilities) {
      const auto best = std::ranges::max_element(scores);
      if (*best > clear_lead + 1 / static_cast<float>(scores.size())) {
        preferred.insert(best - scores.begin());
      }
    }
  }
  return preferred.size() > 1;
}

std::vector<Reading> ErrorMeter::read(const Graph& variant) const {
  try {
    return read_or_throw(variant);
  } catch (const Error& error) {
    // The reference took these feeds, so it is rounding that made a NaN or a bad index.
    if (!blames_input(error)) throw;
    return {{measures_.front(), std::numeric_limits<double>::infinity()}};
  }
}

std::vector<Reading> ErrorMeter::read_or_throw(const Graph& variant) const {
  Probe probe(variant, head_inputs_, backend_, threads_);
  Ratio task;
  std::size_t boxes = 0;
  std::vector<Ratio> squares(expected_.front().tensors.size());
  for (std::size_t feed = 0; feed < feeds_.size(); ++feed) {
    const RunSummary& expected = expected_[feed];
    RunSummary found = summarize(probe, feeds_[feed]);
    found.probabilities.resize(expected.probabilities.size());
    found.detections.resize(expected.detections.size());
    for (std::size_t slot = 0; slot < expected.probabilities.size(); ++slot) {
      task += class_distance(expected.probabilities[slot], found.probabilities[slot]);
    }
    for (std::size_t slot = 0; slot < expected.detections.size(); ++slot) {
      boxes += expected.detections[slot].found.size();
      task += box_distance(expected.detections[slot], found.detections[slot]);
    }
    for (std::size_t index = 0; index < squares.size(); ++index) {
      const Ratio square = expected.tensors[index].squared_distance(found.tensors[index]);
      // Where each sample counts alike, large ones cannot hide the ruin of small ones.
      squares[index] += is_pooled_[index] ? square : Ratio{square.value(), 1};
    }
  }
  const double tensors = tensor_error(squares);
  std::vector<Reading> readings;
  for (const Measure measure : measures_) {
    const bool is_of_task = measure != Measure::tensors && std::isfinite(tensors);
    readings.push_back({measure, is_of_task ? 100 * task.value() : tensors,
                        measure == Measure::tensors || boxes >= steady_boxes * feeds_.size()});
  }
  return readings;
}

ErrorMeter::RunSummary ErrorMeter::summarize(Probe& probe, const Feed& feed) const {
  const auto [outputs, head_inputs] = probe.run(feed);
  RunSummary summary;
  const std::int64_t batch = feed.empty() || feed[0].shape().empty() ? 1 : feed[0].shape().front();
  std::size_t index = 0;
  for (const std::span<const Tensor> tensors : {outputs, head_inputs}) {
    for (const Tensor& tensor : tensors) {
      summary.tensors.emplace_back(tensor, is_selection_[index++], batch);
    }
  }
  try {
    read_task(feed, outputs, summary);
  } catch (const Error& error) {
    // Outputs that make no sense as classes or boxes are still tensors.
    if (!blames_input(error)) throw;
  }
  return summary;
}

void ErrorMeter::read_task(const Feed& feed, std::span<const Tensor> outputs,
                           RunSummary& summary) const {
  const LetterboxTransform transform = transform_of_tensors(preprocessing_, inputs_, feed);
  const auto read = [&](const PredictionLimits& limits) {
    return postprocess_batch(postprocessing_, shapes_of(feed), outputs, transform, limits);
  };
  std::vector<TaskResult> samples = read(all_classes);
  const OutputFormat format = summary.format = samples.front().format;
  if (format.task == ModelTask::classify && !format.is_multi_label) {
    for (const TaskResult& sample : samples) {
      std::vector<float>& scores = summary.probabilities.emplace_back(format.classes);
      for (const Prediction& each : sample.predictions) scores[each.class_id] = each.score;
    }
  } else if (format.task == ModelTask::detect && transform.input != Extent{}) {
    std::vector<TaskResult> candidates = read(all_candidates);
    for (std::size_t slot = 0; slot < samples.size(); ++slot) {
      Detections& boxes = summary.detections.emplace_back(Detections{
          std::move(samples[slot].predictions), std::move(candidates[slot].predictions)});
      // A box must lie far enough from the end of a full list to be on the other side's too.
      if (std::ssize(boxes.candidates) == all_candidates.most_boxes) {
        const float least = boxes.candidates[boxes.candidates.size() / 4].score;
        std::erase_if(boxes.found, [&](const Prediction& box) { return box.score < least; });
      }
    }
  }
}

/// The worst output, or the root mean square of the heads' inputs if that is worse.
double ErrorMeter::tensor_error(std::span<const Ratio> squares) const {
  double worst = 0;
  for (const Ratio& output : squares.first(squares.size() - head_inputs_.size())) {
    worst = std::max(worst, output.value());
  }
  Ratio mean;
  for (const Ratio& input : squares.last(head_inputs_.size())) mean += {input.value(), 1};
  return 100 * std::sqrt(std::max(worst, mean.value()));
}

}  // namespace tachy
