#include "tasks/postprocessing_options.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "graph/fixed_port.hpp"
#include "tasks/detections.hpp"
#include "tasks/graph_evidence.hpp"
#include "tasks/postprocess.hpp"
#include "tasks/presets.hpp"

namespace tachy {
namespace {

/// A graph's outputs. Finding dynamic shapes runs the passes, so that waits until they are needed.
class TrialOutputs {
 public:
  TrialOutputs(const Graph& graph, const std::optional<Preprocessing>& picture)
      : graph_(graph), ancestry_(graph), picture_(picture) {}

  [[nodiscard]] Extent input() const { return picture_ ? picture_->size : Extent{}; }

  /// Empty if they are not known.
  const std::vector<Shape>& shapes() {
    if (!shapes_) shapes_ = output_shapes(graph_, picture_).value_or(std::vector<Shape>());
    return *shapes_;
  }

  bool has_shapes() { return !std::ranges::all_of(shapes(), &Shape::empty); }

  OutputFormat format(const Postprocessing& settings) {
    return output_format(settings, shapes(), input());
  }

  /// The positions of those that may hold the predictions.
  [[nodiscard]] std::vector<std::size_t> candidates(const Postprocessing& settings) const {
    std::vector<std::size_t> positions;
    for (std::size_t index = 0; index < graph_.outputs.size(); ++index) {
      if (settings.output.value_or(index) == index) positions.push_back(index);
    }
    return positions;
  }

  [[nodiscard]] ScoreSource source(std::size_t output) const {
    return ancestry_.source(graph_.outputs[output].value);
  }

  [[nodiscard]] bool is_selection(std::size_t output) const {
    return ancestry_.is_selection(graph_.outputs[output].value);
  }

  [[nodiscard]] bool mixes_probabilities(std::size_t output) const {
    return ancestry_.mixes_probabilities(graph_.outputs[output].value);
  }

  /// The head whose own decoding the graph ends in, or whose ports it has.
  [[nodiscard]] std::optional<Head> proven_head(const Postprocessing& settings) const {
    const std::vector<Head> heads = detector_heads();
    const auto by_ports = std::ranges::find_if(heads, [&](Head head) {
      const HeadReader& reader = reader_of(head);
      return reader.has_ports != nullptr && reader.has_ports(graph_);
    });
    for (const std::size_t output : candidates(settings)) {
      const Node* const last = ancestry_.maker(graph_.outputs[output].value);
      const auto found = std::find_if(heads.begin(), by_ports, [&](Head head) {
        const HeadReader& reader = reader_of(head);
        return reader.ends_graph != nullptr && reader.ends_graph(ancestry_, last);
      });
      if (found != heads.end()) return *found;
    }
    return std::nullopt;
  }

  /// Whether fields that are no scores, such as an angle, would be read as further classes.
  bool has_more_than_scores(const Postprocessing& settings) {
    const auto has_more = [&](std::size_t output) {
      return ancestry_.has_fields_after_scores(graph_.outputs[output].value);
    };
    if (settings.skips_further_fields || (settings.head && !needs_nms(*settings.head)))
      return false;
    const bool is_open = settings.task && settings.class_names.empty() && !proven_head(settings);
    const auto has_masks = [&](const Shape& shape) {
      return holds_mask_prototypes(shape, input());
    };
    const bool may_segment =
        is_open && graph_.outputs.size() > 1 && std::ranges::any_of(shapes(), has_masks);
    if (!may_segment && std::ranges::none_of(candidates(settings), has_more)) return false;
    const OutputFormat found = format(settings);
    return found.task == ModelTask::detect && needs_nms(found.head) &&
           (may_segment || has_more(found.output));
  }

 private:
  const Graph& graph_;
  Ancestry ancestry_;
  std::optional<Preprocessing> picture_;
  std::optional<std::vector<Shape>> shapes_;
};

std::size_t position_of_output(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.outputs, name, &GraphPort::name);
  if (found == graph.outputs.end()) {
    std::string known;
    for (const GraphPort& port : graph.outputs) {
      known += fmt::format("{}'{}'", known.empty() ? "" : ", ", port.name);
    }
    fail_invalid("'answers-from': there is no output '{}'; the model has {}", name, known);
  }
  return static_cast<std::size_t>(found - graph.outputs.begin());
}

std::vector<std::string> output_names_of(const Graph& graph) {
  std::vector<std::string> names(graph.outputs.size());
  std::ranges::transform(graph.outputs, names.begin(), &GraphPort::name);
  return names;
}

void change_task(ModelTask task, Postprocessing& settings) {
  const bool has_more = settings.skips_further_fields || settings.task == ModelTask::segment ||
                        settings.task == ModelTask::pose;
  settings.skips_further_fields = has_more && task == ModelTask::detect;
  settings.task = task;
}

/// A segmentation model that was cut before its prototypes still has its boxes.
void keep_boxes_without_prototypes(const Graph& graph, Postprocessing& settings) {
  if (settings.task == ModelTask::segment && graph.outputs.size() == 1)
    change_task(ModelTask::detect, settings);
}

Postprocessing with_options(const CompiledModel& model, const PictureOptions& given) {
  Postprocessing settings = model.postprocessing;
  settings.output_names = output_names_of(model.graph);
  const Postprocessing& options = given.postprocessing;
  if (options.task) change_task(*options.task, settings);
  keep_boxes_without_prototypes(model.graph, settings);
  std::optional<Head> head = options.head;
  if (!head && given.input.preset && finds_boxes(settings.task.value_or(ModelTask::detect))) {
    head = head_of_preset(*given.input.preset, model.graph);
  }
  if (head) {
    settings.head = head;
    if (!settings.task) settings.task = ModelTask::detect;
    if (!finds_boxes(settings.task)) {
      fail_invalid("only a detector has a 'head', but the task is '{}'", word_for(*settings.task));
    }
  }
  if (!options.class_names.empty()) settings.class_names = options.class_names;
  if (settings.task == ModelTask::semantic && settings.class_names.size() == 1) {
    settings.class_names.insert(settings.class_names.begin(), "background");
  }
  if (given.output_name) {
    settings.output = position_of_output(model.graph, *given.output_name);
    if (settings.output != model.postprocessing.output) settings.is_multi_label = false;
  }
  if (options.is_multi_label) {
    settings.is_multi_label = true;
    if (!settings.task) settings.task = ModelTask::classify;
    if (settings.task != ModelTask::classify) {
      fail_invalid("only a classifier is 'multi-label', but the task is '{}'",
                   word_for(*settings.task));
    }
  }
  return settings;
}

/// An output's shape does not always count the classes, or tell a rotated box from another.
void expect_agreement(const CompiledModel& model, const Postprocessing& settings) {
  if (!finds_boxes(settings.task)) return;
  const auto entry = model.metadata.find("task");
  const std::string declared = entry == model.metadata.end() ? "" : entry->second;
  if (declared == "obb" && settings.task != ModelTask::obb) {
    fail_invalid("the metadata says that the boxes are rotated, which --task obb reads");
  }
  const bool has_points = declared == "pose" || model.metadata.contains("kpt_shape");
  if (has_points || declared == "segment") {
    const ModelTask own = has_points ? ModelTask::pose : ModelTask::segment;
    const bool may_be_boxes = settings.task == ModelTask::detect && !settings.class_names.empty();
    if (settings.task != own && !may_be_boxes) {
      fail_invalid("the metadata says that {} follow the scores, which --task {} reads",
                   has_points ? "key points" : "mask coefficients", word_for(own));
    }
  }
  const GraphPort* const port = find_picture_port(model.graph);
  if (settings.head && reader_of(*settings.head).mixes_pictures && port != nullptr && port->axes &&
      port->axes->front().size > 1) {
    fail_unsupported(
        "the head '{}' is read for one picture at a time; export the model for a batch of 1",
        word_for(*settings.head));
  }
  const std::size_t known = model.postprocessing.class_names.size();
  if (known != 0 && known != settings.class_names.size()) {
    fail_invalid("there are {} names, but the model has {} classes", settings.class_names.size(),
                 known);
  }
}

/// What the shapes resemble, if something else bears it out.
std::optional<ModelTask> supported_task(const Postprocessing& settings,
                                        std::optional<Preset> preset, TrialOutputs& outputs) {
  if (outputs.proven_head(settings)) return ModelTask::detect;
  const auto gives_probabilities = [&](std::size_t output) {
    const ScoreSource source = outputs.source(output);
    return source == ScoreSource::softmax || source == ScoreSource::sigmoid;
  };
  const bool may_classify = preset == Preset::imagenet || !settings.class_names.empty() ||
                            settings.output ||
                            std::ranges::any_of(outputs.candidates(settings), gives_probabilities);
  const bool may_detect = preset == Preset::ultralytics;
  if ((!may_classify && !may_detect) || outputs.has_more_than_scores(settings)) return std::nullopt;
  const OutputFormat format = outputs.format(settings);
  if (format.task != ModelTask::classify) {
    return finds_boxes(format.task) && may_detect ? std::optional(format.task) : std::nullopt;
  }
  if (!may_classify || outputs.is_selection(format.output) ||
      outputs.mixes_probabilities(format.output)) {
    return std::nullopt;
  }
  // Backbones share the preset. But SqueezeNet's scores end in a ReLU and a pool as an embedding
  // does, so ImageNet's number of classes, with or without a background, counts as a sign.
  constexpr std::int64_t narrowest_embedding = 128;
  const bool may_be_embedding = settings.class_names.empty() && !settings.output &&
                                outputs.source(format.output) == ScoreSource::unknown &&
                                format.classes >= narrowest_embedding && format.classes != 1000 &&
                                format.classes != 1001;
  return may_be_embedding ? std::nullopt : std::optional(ModelTask::classify);
}

void take_source(ScoreSource source, Postprocessing& settings) {
  settings.gives_logit = source == ScoreSource::linear_layer;
  settings.gives_probability = source == ScoreSource::softmax || source == ScoreSource::sigmoid;
}

void settle_scores(Postprocessing& settings, TrialOutputs& outputs) {
  const std::vector<std::size_t> candidates = outputs.candidates(settings);
  if (candidates.size() != 1 && !outputs.has_shapes()) return;
  const std::size_t output =
      candidates.size() == 1 ? candidates.front() : outputs.format(settings).output;
  if (outputs.is_selection(output)) {
    fail_invalid(
        "the output holds ranked values or indices, as of a TopK or an ArgMax, and not a score for "
        "each class. --task none gives the tensors, and --output-names cuts the model at its "
        "scores");
  }
  if (outputs.mixes_probabilities(output)) {
    fail_invalid(
        "the output joins probabilities to other values, so it is not one row of class scores. "
        "--task none gives the tensors, and --output-names cuts the model at one head");
  }
  const ScoreSource source = outputs.source(output);
  if (source == ScoreSource::softmax && settings.is_multi_label) {
    fail_invalid("the model ends in a softmax, so it is not 'multi-label'");
  }
  take_source(source, settings);
  settings.is_multi_label |= source == ScoreSource::sigmoid;
}

void settle_score_map(Postprocessing& settings, TrialOutputs& outputs) {
  const std::vector<std::size_t> candidates = outputs.candidates(settings);
  if (!outputs.has_shapes()) {
    if (candidates.size() == 1) take_source(outputs.source(candidates.front()), settings);
    return;
  }
  const OutputFormat format = outputs.format(settings);
  const Shape& shape = outputs.shapes()[format.output];
  const ScoreSource source = outputs.source(format.output);
  if (source == ScoreSource::sigmoid && shape.size() == 4 &&
      shape[format.channels_last ? 3 : 1] > 1) {
    fail_invalid(
        "the model ends in a sigmoid for each class, so a pixel may have several classes or none. "
        "--task none gives the tensors, and --output-names cuts the model at its logits, of which "
        "the best is then taken");
  }
  take_source(source, settings);
}

/// TensorFlow's classifiers put a background class first.
void name_as_imagenet(Postprocessing& settings, TrialOutputs& outputs) {
  if (!outputs.has_shapes()) return;
  const std::int64_t extra = outputs.format(settings).classes - std::ssize(imagenet_names());
  if (extra != 0 && extra != 1) return;
  settings.class_names = imagenet_names();
  if (extra == 1) settings.class_names.insert(settings.class_names.begin(), "background");
}

/// Whether the model suits the names, and would not if the first were a heading.
bool needs_first_name(const CompiledModel& model, Postprocessing settings, TrialOutputs& outputs) {
  if (model.postprocessing.class_names.size() == settings.class_names.size()) return true;
  const auto suits = [&] {
    try {
      return outputs.format(settings).task != ModelTask::none;
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
      return false;
    }
  };
  if (!suits()) return false;
  settings.class_names.erase(settings.class_names.begin());
  return !suits();
}

/// Only `imagenet` shows in a stored preprocessing: 0.1 gave a letterbox to any detector's shape.
std::optional<Preset> evident_preset(const CompiledModel& model) {
  if (!model.preprocessing) return std::nullopt;
  Preprocessing preset = *model.preprocessing;
  preset.mean.clear();
  apply_preset(Preset::imagenet, required_picture_port(model, {}), preset);
  return preset.mean == model.preprocessing->mean ? std::optional(Preset::imagenet) : std::nullopt;
}

constexpr std::string_view warning_of_false_classes =
    "this engine is from Tachy 0.1, which took the angle, key points or mask coefficients after "
    "each box's scores for further classes; build it again";

std::string warning_of_guess(ModelTask task) {
  return fmt::format(
      "this engine is from Tachy 0.1, which took its output for {} by the shape alone; build it "
      "again with {}, or with --task none if that is wrong",
      task == ModelTask::classify ? "class scores" : "the boxes of an Ultralytics YOLO",
      task == ModelTask::classify ? "--task classify" : "--preset ultralytics");
}

}  // namespace

Postprocessing settle_postprocessing(const CompiledModel& model, const PictureOptions& options,
                                     const std::optional<Preprocessing>& picture) {
  TrialOutputs outputs(model.graph, picture);
  Postprocessing settings = with_options(model, options);
  if (!settings.task) settings.task = supported_task(settings, options.input.preset, outputs);
  expect_agreement(model, settings);
  if (settings.task == ModelTask::classify) settle_scores(settings, outputs);
  if (settings.task == ModelTask::semantic) settle_score_map(settings, outputs);
  if (settings.task == ModelTask::semantic && options.input.preset == Preset::torchvision) {
    fail_invalid(
        "the preset 'torchvision' is for its detectors, which normalise by themselves; its "
        "segmentation models take --preset imagenet");
  }
  if (settings.task == ModelTask::classify && options.input.preset == Preset::imagenet &&
      settings.class_names.empty()) {
    name_as_imagenet(settings, outputs);
  }
  if (finds_boxes(settings.task) && !settings.head) {
    settings.head = outputs.proven_head(settings);
    const bool is_ultralytics =
        options.input.preset == Preset::ultralytics || finds_boxes(model.postprocessing.task);
    if (!settings.head && !is_ultralytics) {
      fail_invalid("nothing says which 'head' the boxes in {} are of. {}",
                   describe_shapes(outputs.shapes()),
                   hint_on_heads(settings, outputs.shapes(), outputs.input()));
    }
  }
  if (settings.task == ModelTask::detect && outputs.has_more_than_scores(settings)) {
    fail_invalid(
        "the model gives more than scores after each box. For mask coefficients give --task "
        "segment, for key points --task pose with --names, and for an angle --task obb. Anything "
        "else needs the tensors, which --task none gives");
  }
  if (settings.task && fixed_shapes(model.graph.outputs)) outputs.format(settings);
  if (!options.doubt_about_names.empty() && !needs_first_name(model, settings, outputs)) {
    fail_invalid("{}", options.doubt_about_names);
  }
  return settings;
}

ModelTask resembled_task(const Graph& graph, const std::optional<Preprocessing>& picture) {
  return TrialOutputs(graph, picture).format({}).task;
}

void complete_stored_postprocessing(CompiledModel& model) {
  model.postprocessing.output_names = output_names_of(model.graph);
  keep_boxes_without_prototypes(model.graph, model.postprocessing);
  Postprocessing settings = model.postprocessing;
  if (settings.task && (settings.gives_logit || settings.gives_probability)) return;
  std::vector<std::string> warnings = model.warnings;
  TrialOutputs outputs(model.graph, model.preprocessing);
  try {
    if (!settings.task && !settings.class_names.empty()) {
      settings.task = supported_task(settings, std::nullopt, outputs);
    }
    if (!settings.task && model.implies_task && !outputs.has_more_than_scores(settings)) {
      const ModelTask task = outputs.format(settings).task;
      if (task != ModelTask::none &&
          supported_task(settings, evident_preset(model), outputs) != task) {
        warnings.push_back(warning_of_guess(task));
      }
      if (task != ModelTask::none) settings.task = task;
    }
    const bool is_bare = !settings.head && settings.class_names.empty();
    if (settings.task == ModelTask::detect && is_bare && outputs.has_more_than_scores(settings) &&
        std::ranges::count(warnings, warning_of_false_classes) == 0) {
      warnings.emplace_back(warning_of_false_classes);
    }
    if (settings.task == ModelTask::classify) settle_scores(settings, outputs);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return;  // Its tensors still run.
  }
  model.postprocessing = std::move(settings);
  model.warnings = std::move(warnings);
}

}  // namespace tachy
