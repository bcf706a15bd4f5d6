#include "settings/build_settings.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "base/text.hpp"
#include "tasks/class_names.hpp"

namespace tachy {
namespace {

/// At the last '=', since a tensor's name may hold one. `form` is for the message.
std::pair<std::string, std::string_view> split_assignment(std::string_view text,
                                                          std::string_view form) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string_view::npos) fail_invalid("expected {}, found '{}'", form, text);
  return {std::string(text.substr(0, equals)), text.substr(equals + 1)};
}

void add_shape(BuildSettings& settings, std::string_view text) {
  const auto [input, sizes] = split_assignment(text, "NAME=SIZES, such as images=1x3x640x640");
  set_input_shape(settings, input, parse_shape(sizes));
}

void add_input_value(BuildSettings& settings, std::string_view text) {
  const auto [input, value] = split_assignment(text, "NAME=VALUE, such as sr=16000");
  settings.input_values[input] = trim(value);
}

void set_class_names(BuildSettings& settings, std::string_view text) {
  settings.names_file.reset();
  if (text.starts_with('[') || text.starts_with('{')) {
    settings.pictures.postprocessing.class_names = parse_class_names(text);
  } else {
    settings.names_file = text;
  }
}

void set_output_names(BuildSettings& settings, std::string_view text) {
  std::vector<std::string> names;
  for (const std::string_view name : split_fields(text, ",")) names.emplace_back(trim(name));
  if (names.empty()) fail_invalid("expected the names of tensors, found '{}'", text);
  settings.output_names = std::move(names);
}

template <class Enum>
Enum parse_option_word(std::string_view text) {
  const std::string word = lower_case(trim(text));
  return parse_word<Enum>(word == "gray" ? "grey" : word);
}

Extent parse_extent(std::string_view text) {
  std::vector<std::int64_t> sides;
  for (const std::string_view field : split_fields(text, "xX, ")) {
    sides.push_back(number_in<std::int64_t>(field).value_or(-1));
  }
  if (sides.empty() || sides.size() > 2 || std::ranges::min(sides) < 0 ||
      std::ranges::max(sides) > longest_input_side) {
    fail_invalid("expected a side or HEIGHTxWIDTH, such as 224 or 480x640, found '{}'", text);
  }
  return {sides.front(), sides.back()};
}

std::int64_t parse_grey(std::string_view text) {
  const auto grey = number_in<std::uint8_t>(trim(text));
  if (!grey) fail_invalid("expected a grey from 0 to 255, found '{}'", text);
  return *grey;
}

/// Each may be a fraction, such as 1/255.
std::vector<float> parse_per_channel(std::string_view text) {
  std::vector<float> values;
  for (const std::string_view field : split_fields(text, ", ")) {
    const std::size_t slash = std::min(field.find('/'), field.size());
    const auto above = number_in<float>(field.substr(0, slash));
    const auto below = slash == field.size() ? 1.0F : number_in<float>(field.substr(slash + 1));
    if (!above || !below || *below == 0) {
      fail_invalid("expected a number or a fraction such as 1/255, found '{}'", field);
    }
    values.push_back(*above / *below);
  }
  if (values.size() != 1 && values.size() != 3) {
    fail_invalid("expected 1 number or 3, found '{}'", text);
  }
  return values;
}

bool parse_toggle(std::string_view text) {
  constexpr std::array<std::string_view, 2> words{"false", "true"};
  return position_of_word(words, lower_case(trim(text))) == 1;
}

template <auto Member, auto Parse>
void set_input(BuildSettings& settings, std::string_view text) {
  settings.pictures.input.*Member = Parse(text);
}

template <auto Member, auto Parse>
void set_prediction(BuildSettings& settings, std::string_view text) {
  settings.pictures.postprocessing.*Member = Parse(text);
}

using OptionKind = BuildOption::Kind;
using InputOptions = PreprocessingOptions;

constexpr auto graph_table = std::to_array<OptionSpec>({
    {"shape", "NAME=1x3x640x640", "The shape of an input; once per input", add_shape,
     OptionKind::repeated},
    {"input-value", "NAME=VALUE", "Build for this value of an input only; once per input",
     add_input_value, OptionKind::repeated},
    {"weights", "FILE", "The caffemodel of a Caffe prototxt",
     [](BuildSettings& settings, std::string_view path) { settings.weights = path; },
     OptionKind::file},
    {"allow-placeholders", "",
     "Use placeholders for missing weights and ranges; counts and times are right, results are not",
     [](BuildSettings& settings, std::string_view text) {
       settings.quantization.allows_placeholders = parse_toggle(text);
     },
     OptionKind::toggle},
    {"output-names", "TENSOR,...", "End the model at these, instead of at its own outputs",
     set_output_names},
    {"precision", "NAME",
     "The engine's arithmetic: fp32, fp16, bf16, int16 or int8; by default the model's",
     [](BuildSettings& settings, std::string_view name) {
       settings.set_precision(precision_named(name));
     }},
    {"tactics", "FILE", "Pin tactics as this file says",
     [](BuildSettings& settings, std::string_view path) { settings.tactics_file = path; },
     OptionKind::file},
    {"exclude-tactics", "PATTERN", "Never use these, such as 'conv.winograd*'; may be repeated",
     [](BuildSettings& settings, std::string_view pattern) {
       settings.exclusions.emplace(pattern);
     },
     OptionKind::repeated},
    {"plugin", "LIB", "Load the operators of this shared library; may be repeated",
     [](BuildSettings& settings, std::string_view path) { settings.plugins.emplace_back(path); },
     OptionKind::repeated},
});

constexpr auto picture_table = std::to_array<OptionSpec>({
    {"preset", "NAME",
     "imagenet, ultralytics, yolox, deepstream, yolov7, yolo-nas, rt-detr, detr, torchvision or "
     "tensorflow; the options below amend it",
     set_input<&InputOptions::preset, parse_option_word<Preset>>},
    {"size", "HxW", "The size of an input whose height and width are dynamic",
     set_input<&InputOptions::size, parse_extent>},
    {"resize", "HOW", "stretch, letterbox, letterbox-top-left or crop",
     set_input<&InputOptions::fit, parse_option_word<Fit>>},
    {"crop-from", "HxW", "Resize to this, then cut the input from its middle",
     set_input<&InputOptions::crop_from, parse_extent>},
    {"pad", "GREY", "A letterbox's bars (default: 114)", set_input<&InputOptions::pad, parse_grey>},
    {"interpolation", "NAME", "bilinear, bicubic, nearest, opencv-linear or opencv-area",
     set_input<&InputOptions::interpolation, parse_option_word<Interpolation>>},
    {"colour", "ORDER", "rgb, bgr or grey",
     set_input<&InputOptions::colours, parse_option_word<Colours>>},
    {"layout", "AXES", "nchw or nhwc",
     set_input<&InputOptions::order, parse_option_word<PictureLayout>>},
    {"mean", "A,B,C", "Taken from pixels of 0 to 255; one number, or one per channel",
     set_input<&InputOptions::mean, parse_per_channel>},
    {"scale", "A,B,C", "Multiplies what is left, such as 1/255",
     set_input<&InputOptions::scale, parse_per_channel>},
    {"task", "NAME", "classify, detect, segment, pose, obb, semantic or none",
     set_prediction<&Postprocessing::task, parse_option_word<ModelTask>>},
    {"head", "NAME",
     "The layout of a detector's outputs, such as yolov5, yolov8, end-to-end or separate",
     set_prediction<&Postprocessing::head, parse_option_word<Head>>},
    {"multi-label", "", "A classifier's scores are independent: a sigmoid each, and no softmax",
     set_prediction<&Postprocessing::is_multi_label, parse_toggle>, OptionKind::toggle},
    {"answers-from", "OUTPUT", "The output that holds the scores or boxes",
     [](BuildSettings& settings, std::string_view name) { settings.pictures.output_name = name; }},
    {"names", "FILE", R"(The classes' names, one a line; or the list itself, as ["cat", "dog"])",
     set_class_names, OptionKind::file},
});

/// Levenshtein's.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t index = 1; index < row.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == b[index - 1] ? 0 : 1);
      diagonal = row[index];
      row[index] = std::min({replaced, row[index] + 1, row[index - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::span<const OptionSpec> graph_option_specs() { return graph_table; }

std::span<const OptionSpec> picture_option_specs() { return picture_table; }

std::string canonical_option_name(std::string_view name) {
  if (name == "color") return "colour";
  if (name == "shapes") return "shape";
  std::string canonical(name);
  std::ranges::replace(canonical, '_', '-');
  return canonical == "input-values" ? "input-value" : canonical;
}

const OptionSpec& option_named(std::string_view name, std::span<const std::string_view> others) {
  const std::string wanted = canonical_option_name(name);
  std::vector<std::string_view> names;
  for (const auto table :
       {graph_option_specs(), quantization_option_specs(), picture_option_specs()}) {
    for (const OptionSpec& option : table) {
      if (option.name == wanted) return option;
      names.push_back(option.name);
    }
  }
  if (wanted == "std") fail_invalid("unknown option 'std'; give its inverse as 'scale'");
  names.insert(names.end(), others.begin(), others.end());
  const auto distance = [&](std::string_view known) {
    return edit_distance(lower_case(wanted), known);
  };
  const std::string_view nearest = std::ranges::min(names, {}, distance);
  if (2 * distance(nearest) <= wanted.size()) {
    fail_invalid("unknown option '{}'; did you mean '{}'?", name, nearest);
  }
  fail_invalid("unknown option '{}'; the nearest is '{}', of {}", name, nearest,
               fmt::join(names, ", "));
}

void set_option(BuildSettings& settings, std::string_view name, std::string_view value) {
  const OptionSpec& option = option_named(name);
  with_context([&] { return name; }, [&] { option.apply(settings, value); });
}

void set_input_shape(BuildSettings& settings, std::string input, Shape shape) {
  with_context([&] { return fmt::format("input '{}'", input); }, [&] { element_count(shape); });
  settings.shapes.insert_or_assign(std::move(input), std::move(shape));
}

int expect_threads(int threads) {
  // Far above any machine's CPUs, and low enough that a typo cannot use up the system's threads.
  constexpr int most_threads = 1024;
  if (threads < 1 || threads > most_threads) {
    fail_invalid("expected 1 to {} threads, found {}", most_threads, threads);
  }
  return threads;
}

}  // namespace tachy
