#include "media/picture_options.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/data_type.hpp"
#include "base/error.hpp"
#include "graph/fixed_port.hpp"
#include "media/output_format.hpp"

namespace tachy {
namespace {

constexpr std::array<std::string_view, 2> preset_words{"imagenet", "ultralytics"};
constexpr float per_white = 1.0F / 255;

std::optional<std::int64_t> fixed_size(const GraphPort& port, std::size_t axis) {
  return port.axes && port.axes->size() == 4 ? (*port.axes)[axis].size : std::nullopt;
}

std::optional<PictureLayout> evident_order(const GraphPort& port) {
  if (!port.axes || port.axes->size() != 4 || port.type == DataType::boolean) return std::nullopt;
  for (const std::int64_t channels : {3, 1}) {
    if (fixed_size(port, 1) == channels) return PictureLayout::nchw;
    if (fixed_size(port, 3) == channels) return PictureLayout::nhwc;
  }
  // Hugging Face's exports leave even the channels late.
  const bool open = !fixed_size(port, 1) && is_floating(port.type);
  return open ? std::optional(PictureLayout::nchw) : std::nullopt;
}

const GraphPort* find_picture_port(const Graph& graph) {
  const auto found = std::ranges::find_if(
      graph.inputs, [](const GraphPort& port) { return evident_order(port).has_value(); });
  return found == graph.inputs.end() ? nullptr : &*found;
}

[[noreturn]] void refuse_pictures() {
  fail_invalid("no input takes pictures: that needs 4 axes, with 1 or 3 channels second or last");
}

/// Stretched, in the port's own size; floats go from 0 to 1, and integers stay pixels.
Preprocessing plain_preprocessing(const GraphPort& port, std::optional<PictureLayout> order) {
  Preprocessing settings{
      .input = port.name,
      .order = order.value_or(evident_order(port).value_or(PictureLayout::nchw))};
  const PictureAxes axes = axes_of(settings.order);
  settings.size = {fixed_size(port, axes.height).value_or(0),
                   fixed_size(port, axes.width).value_or(0)};
  if (fixed_size(port, axes.channel) == 1) settings.colours = Colours::grey;
  const auto channels = static_cast<std::size_t>(channels_of(settings.colours));
  settings.mean.assign(channels, port.type == DataType::int8 ? 128.0F : 0.0F);
  settings.scale.assign(channels, is_floating(port.type) ? per_white : 1.0F);
  return settings;
}

void apply_preset(Preset preset, const GraphPort& port, Preprocessing& settings) {
  const std::int64_t side = preset == Preset::imagenet ? 224 : 640;
  if (settings.size.height == 0) settings.size.height = side;
  if (settings.size.width == 0) settings.size.width = side;
  if (preset == Preset::ultralytics) {
    settings.fit = Fit::letterbox;
    settings.interpolation = Interpolation::opencv_linear;
    return;
  }
  settings.fit = Fit::crop;
  settings.crop_from = {settings.size.height * 8 / 7, settings.size.width * 8 / 7};
  if (!is_floating(port.type)) return;  // Such a model normalises for itself.
  if (settings.colours == Colours::grey) {
    settings.mean = {114.495F};
    settings.scale = {1 / 57.63F};
  } else {
    settings.mean = {123.675F, 116.28F, 103.53F};
    settings.scale = {1 / 58.395F, 1 / 57.12F, 1 / 57.375F};
  }
}

/// `nullopt` while an output has late sizes.
std::optional<OutputFormat> fixed_output_format(const Graph& graph, const AnswerSettings& answers,
                                                Extent input) {
  std::vector<Shape> shapes;
  for (const GraphPort& port : graph.outputs) {
    const std::optional<TensorType> type = fixed_type(port);
    if (!type) return std::nullopt;
    shapes.push_back(type->shape);
  }
  return output_format(answers, shapes, input);
}

/// Detectors get a letterbox, since the heads that we read were all trained on one.
bool expects_letterbox(const Graph& graph, const AnswerSettings& answers, Extent input) {
  if (answers.head == Head::rt_detr) return false;
  if (answers.task) return answers.task != ModelTask::none && answers.task != ModelTask::classify;
  const auto format = fixed_output_format(graph, {}, input);
  return format && format->task == ModelTask::detect;
}

/// What the options then amend.
Preprocessing starting_point(const Graph& graph, const AnswerSettings& answers,
                             const GraphPort& port, const PictureOptions::Input& options) {
  Preprocessing settings = plain_preprocessing(port, options.order);
  if (options.size) settings.size = *options.size;
  if (options.preset) {
    apply_preset(*options.preset, port, settings);
  } else if (expects_letterbox(graph, answers, settings.size)) {
    apply_preset(Preset::ultralytics, port, settings);
  }
  return settings;
}

void resize_to(Extent size, Preprocessing& settings) {
  if (settings.crop_from) {
    // The crop keeps its share of the picture.
    settings.crop_from = {settings.crop_from->height * size.height / settings.size.height,
                          settings.crop_from->width * size.width / settings.size.width};
  }
  settings.size = size;
}

void set_colours(Colours colours, Preprocessing& settings) {
  for (std::vector<float>* values : {&settings.mean, &settings.scale}) {
    // Each colour keeps its own value.
    if (colours != settings.colours) std::ranges::reverse(*values);
    values->resize(static_cast<std::size_t>(channels_of(colours)), values->front());
  }
  settings.colours = colours;
}

void set_per_channel(const std::vector<float>& given, std::vector<float>& values) {
  if (given.size() == 1) std::ranges::fill(values, given.front());
  if (given.size() > 1) values = given;
}

void amend(const PictureOptions::Input& options, Preprocessing& settings) {
  if (options.size) resize_to(*options.size, settings);
  if (options.fit && options.fit != settings.fit) settings.crop_from.reset();
  settings.fit = options.fit.value_or(settings.fit);
  if (options.crop_from) settings.crop_from = options.crop_from;
  settings.interpolation = options.interpolation.value_or(settings.interpolation);
  if (options.pad && settings.fit != Fit::letterbox) fail_invalid("only a letterbox has a 'pad'");
  settings.pad = options.pad.value_or(settings.pad);
  settings.order = options.order.value_or(settings.order);
  if (options.colours) set_colours(*options.colours, settings);
  set_per_channel(options.mean, settings.mean);
  set_per_channel(options.scale, settings.scale);
}

AnswerSettings amended(AnswerSettings answers, const AnswerSettings& options) {
  if (options.task) answers.task = options.task;
  if (options.head) {
    answers.head = options.head;
    if (!answers.task) answers.task = ModelTask::detect;
    if (answers.task == ModelTask::none || answers.task == ModelTask::classify) {
      fail_invalid("only a detector has a 'head', but the task is '{}'", word_for(*answers.task));
    }
  }
  if (!options.class_names.empty()) answers.class_names = options.class_names;
  return answers;
}

/// As 1/N where that is shorter, and gives the same float.
std::string format_scale(float scale) {
  const std::string plain = fmt::format("{}", scale);
  const auto divisor = static_cast<float>(std::round(1e3 / scale) / 1e3);
  const std::string fraction = fmt::format("1/{}", divisor);
  return 1 / divisor == scale && fraction.size() < plain.size() ? fraction : plain;
}

template <class Format>
std::string format_per_channel(std::span<const float> values, const Format& format) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) values = values.first(1);
  std::string text;
  for (const float value : values) text += (text.empty() ? "" : ",") + format(value);
  return text;
}

}  // namespace

std::span<const std::string_view> words_for(Preset) { return preset_words; }

void apply_picture_options(const PictureOptions& options, CompiledModel& model,
                           std::vector<std::string>& notes) {
  if (options == PictureOptions{}) return;
  const AnswerSettings answers = amended(model.answers, options.answers);
  std::optional<Preprocessing> settings = model.preprocessing;
  const GraphPort* const port = find_picture_port(model.graph);
  if (options.input != PictureOptions::Input{}) {
    if (port == nullptr) refuse_pictures();
    if (!settings || options.input.preset) {
      settings = starting_point(model.graph, answers, *port, options.input);
    }
    amend(options.input, *settings);
    checked_picture_port(*settings, model.graph);
  }
  const Extent size = port == nullptr ? Extent{} : plain_preprocessing(*port, {}).size;
  fixed_output_format(model.graph, answers, size);  // Throws now what a run would.

  const std::vector<float>& mean = options.input.mean;
  if (!mean.empty() && std::ranges::all_of(mean, [](float x) { return x > 0 && x < 1; })) {
    notes.emplace_back(
        "'mean' and 'scale' apply to pixels from 0 to 255; for torchvision's mean m and std s, "
        "give 255 m and 1/(255 s)");
  }
  model.preprocessing = settings;
  model.answers = answers;
}

std::optional<Preprocessing> preprocessing_of(const CompiledModel& model) {
  if (model.preprocessing) return model.preprocessing;
  const GraphPort* const port = find_picture_port(model.graph);
  if (port == nullptr) return std::nullopt;
  return starting_point(model.graph, model.answers, *port, {});
}

Preprocessing required_preprocessing(const CompiledModel& model) {
  const std::optional<Preprocessing> settings = preprocessing_of(model);
  if (!settings) refuse_pictures();
  return *settings;
}

std::vector<std::pair<std::string, std::string>> spell_out(const Preprocessing& settings) {
  const auto format_extent = [](Extent extent) {
    return fmt::format("{}x{}", extent.height, extent.width);
  };
  std::vector<std::pair<std::string, std::string>> options;
  options.emplace_back("size", format_extent(settings.size));
  options.emplace_back("resize", word_for(settings.fit));
  if (settings.crop_from) options.emplace_back("crop-from", format_extent(*settings.crop_from));
  if (settings.fit == Fit::letterbox) options.emplace_back("pad", std::to_string(settings.pad));
  options.emplace_back("interpolation", word_for(settings.interpolation));
  options.emplace_back("colour", word_for(settings.colours));
  options.emplace_back("layout", word_for(settings.order));
  options.emplace_back("mean", format_per_channel(settings.mean, [](float mean) {
                         return fmt::format("{}", mean);
                       }));
  options.emplace_back("scale", format_per_channel(settings.scale, format_scale));
  return options;
}

std::string format_as_flags(const Preprocessing& settings) {
  std::string text;
  for (const auto& [name, value] : spell_out(settings)) {
    text += fmt::format("{}--{} {}", text.empty() ? "" : " ", name, value);
  }
  return text;
}

std::string note_on_default(const Preprocessing& settings) {
  return std::string(default_preprocessing_notice) + format_as_flags(settings);
}

}  // namespace tachy
