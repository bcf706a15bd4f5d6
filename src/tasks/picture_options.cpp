#include "tasks/picture_options.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "base/text.hpp"
#include "tasks/graph_evidence.hpp"
#include "tasks/postprocess.hpp"
#include "tasks/postprocessing_options.hpp"
#include "tasks/presets.hpp"

namespace tachy {
namespace {

/// Ultralytics pads only for its detectors.
void crop_as_ultralytics_classifier(Preprocessing& settings) {
  constexpr std::int64_t side = 224;
  if (settings.size.height == 0) settings.size.height = side;
  if (settings.size.width == 0) settings.size.width = side;
  if (settings.size.height != settings.size.width) return;
  settings.fit = Fit::crop;
  settings.crop_from = settings.size;
}

/// A detector that names no head has one of Ultralytics' YOLO layouts.
bool may_be_letterboxed(std::optional<Head> head) {
  return !head || reader_of(*head).is_letterboxed;
}

/// What the options then amend.
Preprocessing starting_point(const Postprocessing& outputs, const GraphPort& port,
                             const PreprocessingOptions& options) {
  Preprocessing settings = plain_preprocessing(port, options.order);
  if (options.size) settings.size = *options.size;
  if (options.preset == Preset::ultralytics && outputs.task == ModelTask::classify) {
    crop_as_ultralytics_classifier(settings);
  } else if (options.preset || (finds_boxes(outputs.task) && may_be_letterboxed(outputs.head))) {
    apply_preset(options.preset.value_or(Preset::ultralytics), port, settings);
  }
  if (outputs.task == ModelTask::semantic && settings.fit == Fit::crop) {
    // A crop would leave the picture's edges without a class.
    settings.fit = Fit::stretch;
    settings.crop_from.reset();
  }
  return settings;
}

/// A picture of a size that the model is likely to take, to learn the shapes of its outputs.
std::optional<Preprocessing> trial_picture(const CompiledModel& model,
                                           const PreprocessingOptions& options) {
  const bool has_options = options != PreprocessingOptions{};
  if (!has_options && !preprocessing_of(model)) return std::nullopt;
  const GraphPort& port = required_picture_port(model, options.order);
  Preprocessing settings = model.preprocessing.value_or(plain_preprocessing(port, options.order));
  settings.size = options.size.value_or(settings.size);
  apply_preset(options.preset.value_or(Preset::ultralytics), port, settings);
  // Some presets leave the size to the picture.
  apply_preset(Preset::ultralytics, port, settings);
  return settings;
}

bool resembles(const CompiledModel& model, Preset preset, ModelTask task) {
  return resembled_task(model.graph, trial_picture(model, {.preset = preset})) == task;
}

/// For choosing the preprocessing: a classifier is cropped even if its scores stay a tensor.
Postprocessing with_resembled_task(const CompiledModel& model, Postprocessing outputs,
                                   const PreprocessingOptions& options) {
  if (!has_task(outputs) && options.preset == Preset::ultralytics &&
      resembled_task(model.graph, trial_picture(model, options)) == ModelTask::classify) {
    outputs.task = ModelTask::classify;
  }
  return outputs;
}

/// The presets that the outputs allow, each with what it is right for.
std::string hint_on_presets(const CompiledModel& model) {
  std::string hint;
  if (!finds_boxes(model.postprocessing.task) &&
      resembles(model, Preset::imagenet, ModelTask::classify)) {
    hint += "\n  --preset imagenet, only if that was with torchvision's mean and deviation";
  }
  if (may_be_letterboxed(model.postprocessing.head) &&
      resembles(model, Preset::ultralytics, ModelTask::detect)) {
    hint += "\n  --preset ultralytics, only if it is a YOLO of Ultralytics'";
  }
  if (const auto head = model.postprocessing.head) hint += hint_on_presets_for(*head, model.graph);
  return hint.empty() ? "\n  no --preset is known to suit these outputs" : hint;
}

/// An engine does not say which release built it.
std::string hint_on_old_engines(const CompiledModel& model, const GraphPort& port) {
  if (!model.file) return "";
  std::string_view flags = is_floating(port.type) ? "--scale 1/255" : "--scale 1";
  if (may_be_letterboxed(model.postprocessing.head) &&
      (finds_boxes(model.postprocessing.task) ||
       resembles(model, Preset::ultralytics, ModelTask::detect))) {
    flags = "--preset ultralytics";
  }
  return fmt::format(
      "\n  If this engine is from Tachy 0.1: that assumed {}, which is right only if the model was "
      "trained so",
      flags);
}

[[noreturn]] void refuse_pictures(const CompiledModel& model, const GraphPort& port) {
  fail_invalid(
      "nothing says how to prepare pictures for input '{}'; tensors run as they are. Build with "
      "the model's Hugging Face or timm config beside it, or say how it was trained:\n"
      "  --mean and --scale, for (pixel - mean) x scale with pixels from 0 to 255; and --colour "
      "and --resize{}{}",
      port.name, hint_on_presets(model), hint_on_old_engines(model, port));
}

/// The other options have defaults, but no range of floats is usual. Integers take the pixels.
void expect_scale(const PreprocessingOptions& options, const CompiledModel& model,
                  const GraphPort& port) {
  if (!options.scale.empty() || !is_floating(port.type)) return;
  if (options.preset == Preset::tensorflow) {
    fail_invalid(
        "input '{}' takes floats, for which TensorFlow's exports have no one range; give its "
        "--mean and --scale",
        port.name);
  }
  if (model.preprocessing || options.preset) return;
  if (options.mean.empty()) refuse_pictures(model, port);
  fail_invalid(
      "a 'mean' needs a 'scale': input '{}' gets (pixel - mean) x scale, with pixels from 0 to "
      "255. Give the --scale that the model was trained with, which is 1 if it had none",
      port.name);
}

/// The value of white in the pixels that this affine normalises: 1 or 255. Zero if it is no
/// normalisation of pixels, as a batch norm of an input that is centred already is not.
int white_level(const passes::Affine& affine) {
  constexpr double rescaling = 30;  // Between the deviations of the two ranges, 1/4 and 60.
  if (affine.scale <= 0) return 0;
  const double mean = -affine.offset / affine.scale;
  if (affine.scale <= 1 / rescaling || (mean >= 64 && mean <= 192)) return 255;
  return affine.scale >= rescaling || (affine.scale >= 1 && mean >= 0.25 && mean <= 0.75) ? 1 : 0;
}

/// Whether the settings give, from pixels of 0 to 255, what these affines give from 0 to `white`.
bool normalises_as(const Preprocessing& settings, std::span<const passes::Affine> affines,
                   int white) {
  for (std::size_t channel = 0; channel < affines.size(); ++channel) {
    const double span = 255.0 * settings.scale[channel];
    const double black = -double{settings.mean[channel]} * settings.scale[channel];
    const double difference =
        std::abs(affines[channel].offset - black) + std::abs(affines[channel].scale * white - span);
    if (difference > 0.01 * std::abs(span)) return false;
  }
  return true;
}

bool is_normalized_by_user(const PictureOptions& options, const Preprocessing& settings) {
  if (options.describes_training) return false;
  const PreprocessingOptions& input = options.input;
  const bool centres = std::ranges::any_of(settings.mean, [](float mean) { return mean != 0; });
  return !input.preset || (!input.scale.empty() && (!input.mean.empty() || !centres));
}

/// Exporters often put the training's normalisation into the graph, and it must be done once.
void leave_normalization_to_graph(const Graph& graph, const GraphPort& port,
                                  Preprocessing& settings) {
  const auto affines = input_affines(graph, port.value, std::ssize(settings.mean));
  const int white = white_level(affines.front());
  if (white == 0 || normalises_as(settings, std::vector<passes::Affine>(affines.size()), white)) {
    return;
  }
  if (!normalises_as(settings, affines, white)) {
    fail_invalid(
        "the graph starts by normalising pixels from 0 to {}, and the preset or config would "
        "normalise them in another way first. If the graph does all of it, give --mean 0 --scale "
        "{}; or else the --mean and --scale that it lacks",
        white, white == 1 ? "1/255" : "1");
  }
  std::ranges::fill(settings.mean, 0.0F);
  std::ranges::fill(settings.scale, static_cast<float>(white) / 255);
}

/// The outputs do not count the classes, so names that lack the background would all be off by one.
void expect_named_background(const PictureOptions& options) {
  const std::vector<std::string>& names = options.postprocessing.class_names;
  if (options.input.preset != Preset::torchvision || options.postprocessing.head || names.empty() ||
      lower_case(names.front()).find("background") != std::string::npos) {
    return;
  }
  fail_invalid(
      "torchvision's class 0 is the background, but the first name is '{}'; put 'background' "
      "before it, or add --head separate if this model's class 0 has that name",
      names.front());
}

}  // namespace

void apply_picture_options(const PictureOptions& options, CompiledModel& model,
                           std::vector<std::string>& notes) {
  const Postprocessing outputs =
      settle_postprocessing(model, options, trial_picture(model, options.input));
  expect_named_background(options);
  std::optional<Preprocessing> settings = model.preprocessing;
  if (options.input != PreprocessingOptions{}) {
    const GraphPort& port = required_picture_port(model, options.input.order);
    if (!settings || options.input.preset) {
      PreprocessingOptions input = options.input;
      // A preset says nothing of the layout, which dynamic channels do not show.
      if (settings && !input.order) input.order = settings->order;
      settings = starting_point(with_resembled_task(model, outputs, input), port, input);
    }
    amend_preprocessing(options.input, *settings);
    checked_picture_port(*settings, model.graph);
    expect_scale(options.input, model, port);
    if (is_floating(port.type) && !is_normalized_by_user(options, *settings)) {
      leave_normalization_to_graph(model.graph, port, *settings);
    }
    check_normalization(options.input, *settings, port.type, notes);
  }
  if (options.postprocessing.task == ModelTask::segment && outputs.task != ModelTask::segment) {
    notes.emplace_back("no output holds mask prototypes, so only the boxes are read");
  }
  model.preprocessing = settings;
  model.postprocessing = outputs;
}

std::optional<Preprocessing> preprocessing_of(const CompiledModel& model) {
  if (model.preprocessing) return model.preprocessing;
  const GraphPort* const port = find_picture_port(model.graph);
  if (port == nullptr) return std::nullopt;
  return starting_point(model.postprocessing, *port, {});
}

Preprocessing required_preprocessing(const CompiledModel& model) {
  if (model.preprocessing) return *model.preprocessing;
  refuse_pictures(model, required_picture_port(model, {}));
}

}  // namespace tachy
