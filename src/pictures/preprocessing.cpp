#include "pictures/preprocessing.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "ops/elements.hpp"

namespace tachy {
namespace {

constexpr auto preset_words =
    std::to_array<std::string_view>({"imagenet", "ultralytics", "yolox", "deepstream", "yolov7",
                                     "yolo-nas", "rt-detr", "detr", "torchvision", "tensorflow"});

/// What a float input gets.
enum class PixelRange : std::uint8_t { unit, bytes, imagenet };

struct PresetRow {
  std::int64_t side;  ///< Of a dynamic input; 0 follows the picture.
  Fit fit;
  Interpolation interpolation;
  PixelRange range = PixelRange::unit;
  Colours colours = Colours::rgb;
};

/// In the order of `Preset`.
constexpr auto preset_rows = std::to_array<PresetRow>({
    {224, Fit::crop, Interpolation::bilinear, PixelRange::imagenet},
    {640, Fit::letterbox, Interpolation::opencv_linear},
    {640, Fit::letterbox_top_left, Interpolation::opencv_linear, PixelRange::bytes, Colours::bgr},
    {640, Fit::letterbox, Interpolation::opencv_linear},
    {640, Fit::letterbox, Interpolation::opencv_linear},
    {640, Fit::letterbox, Interpolation::opencv_linear},
    {640, Fit::stretch, Interpolation::bilinear},
    {800, Fit::stretch, Interpolation::bilinear, PixelRange::imagenet},
    {0, Fit::stretch, Interpolation::bilinear},
    {0, Fit::stretch, Interpolation::opencv_linear},
});
static_assert(preset_rows.size() == preset_words.size());

void set_range(PixelRange range, Preprocessing& settings) {
  if (range == PixelRange::bytes) {
    std::ranges::fill(settings.scale, 1.0F);
  } else if (range == PixelRange::imagenet && settings.colours == Colours::grey) {
    settings.mean = {114.495F};
    settings.scale = {1 / 57.63F};
  } else if (range == PixelRange::imagenet) {
    settings.mean = {123.675F, 116.28F, 103.53F};
    settings.scale = {1 / 58.395F, 1 / 57.12F, 1 / 57.375F};
  }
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

/// Integers are rounded and saturated, which can leave little of the picture.
void check_levels(const Preprocessing& settings, DataType type, std::vector<std::string>& notes) {
  constexpr double fewest_levels = 16;
  const auto [lowest, highest] = ops::limits_of<double>(type);
  bool saturates = false;
  for (std::size_t channel = 0; channel < settings.mean.size(); ++channel) {
    const double black = std::nearbyint((0 - settings.mean[channel]) * settings.scale[channel]);
    const double white = std::nearbyint((255 - settings.mean[channel]) * settings.scale[channel]);
    const double levels =
        1 + std::abs(std::clamp(white, lowest, highest) - std::clamp(black, lowest, highest));
    if (levels < fewest_levels) {
      fail_invalid(
          "input '{}' is {}, so this 'mean' and 'scale' leave {} of a pixel's 256 levels; such a "
          "model usually takes the pixels as they are",
          settings.input, name_of(type), levels);
    }
    saturates |= std::min(black, white) < lowest || std::max(black, white) > highest;
  }
  if (saturates) {
    notes.push_back(fmt::format("with this 'mean' and 'scale', some pixels are clipped to fit {}",
                                name_of(type)));
  }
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

bool are_shares(std::span<const float> means) {
  return !means.empty() && std::ranges::all_of(means, [](float x) { return x > 0 && x < 1; });
}

/// Figures for pixels from 0 to 1 would make values in the hundreds.
void expect_figures_for_pixels(const Preprocessing& settings) {
  const auto enlarges = [](float scale) { return scale > 1; };
  if (!are_shares(settings.mean) || !std::ranges::all_of(settings.scale, enlarges)) return;
  fail_invalid(
      "this 'mean' and 'scale' are for pixels from 0 to 1, but pixels run from 0 to 255; for those "
      "they are --mean {} --scale {}",
      format_per_channel(settings.mean, [](float x) { return fmt::format("{:.6g}", 255.0 * x); }),
      format_per_channel(settings.scale,
                         [](float x) { return fmt::format("1/{:.6g}", 255.0 / x); }));
}

}  // namespace

std::span<const std::string_view> words_for(Preset) { return preset_words; }

void apply_preset(Preset preset, const GraphPort& port, Preprocessing& settings) {
  const PresetRow& row = preset_rows.at(static_cast<std::size_t>(preset));
  if (settings.size.height == 0) settings.size.height = row.side;
  if (settings.size.width == 0) settings.size.width = row.side;
  settings.fit = row.fit;
  settings.interpolation = row.interpolation;
  if (row.fit == Fit::crop) {
    settings.crop_from = {settings.size.height * 8 / 7, settings.size.width * 8 / 7};
  }
  if (settings.colours != Colours::grey) settings.colours = row.colours;
  // A model that takes integers normalises for itself.
  if (is_floating(port.type)) set_range(row.range, settings);
}

void amend_preprocessing(const PreprocessingOptions& options, Preprocessing& settings) {
  if (options.size) resize_to(*options.size, settings);
  if (options.fit && options.fit != settings.fit) settings.crop_from.reset();
  settings.fit = options.fit.value_or(settings.fit);
  if (options.crop_from) settings.crop_from = options.crop_from;
  settings.interpolation = options.interpolation.value_or(settings.interpolation);
  if (options.pad && !pads(settings.fit)) fail_invalid("only a letterbox has a 'pad'");
  settings.pad = options.pad.value_or(settings.pad);
  settings.order = options.order.value_or(settings.order);
  if (options.colours) set_colours(*options.colours, settings);
  set_per_channel(options.mean, settings.mean);
  set_per_channel(options.scale, settings.scale);
}

void check_normalization(const PreprocessingOptions& options, const Preprocessing& settings,
                         DataType type, std::vector<std::string>& notes) {
  if (is_floating(type)) {
    expect_figures_for_pixels(settings);
  } else {
    check_levels(settings, type, notes);
  }
  if (are_shares(options.mean)) {
    notes.emplace_back(
        "'mean' and 'scale' apply to pixels from 0 to 255; for torchvision's mean m and std s, "
        "give 255 m and 1/(255 s)");
  }
}

std::vector<std::pair<std::string, std::string>> spell_out(const Preprocessing& settings) {
  const auto format_extent = [](Extent extent) {
    return fmt::format("{}x{}", extent.height, extent.width);
  };
  std::vector<std::pair<std::string, std::string>> options;
  options.emplace_back("size", format_extent(settings.size));
  options.emplace_back("resize", word_for(settings.fit));
  if (settings.crop_from) options.emplace_back("crop-from", format_extent(*settings.crop_from));
  if (pads(settings.fit)) options.emplace_back("pad", std::to_string(settings.pad));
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

}  // namespace tachy
