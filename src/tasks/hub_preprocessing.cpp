#include <algorithm>
#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tasks/hub_config.hpp"

namespace tachy {
namespace {

using nlohmann::json;

std::int64_t checked_side(double side) {
  if (std::isnan(side) || side < 1 || side > longest_input_side) fail_invalid("a side is {}", side);
  return static_cast<std::int64_t>(side);
}

Extent extent_of(const json& height, const json& width) {
  return {checked_side(height.get<double>()), checked_side(width.get<double>())};
}

/// The size that a crop of `size` takes this share of.
Extent before_crop(Extent size, double share) {
  return {checked_side(static_cast<double>(size.height) / share),
          checked_side(static_cast<double>(size.width) / share)};
}

std::vector<double> channel_values(const json& values) {
  if (values.is_array() && values.empty()) fail_invalid("a mean or a deviation is empty");
  return values.is_array() ? values.get<std::vector<double>>() : std::vector{values.get<double>()};
}

/// For (pixel * factor - mean) / deviation.
void set_normalization(double factor, const json& mean, const json& deviation,
                       PreprocessingOptions& options) {
  for (const double each : channel_values(mean))
    options.mean.push_back(static_cast<float>(each / factor));
  for (const double each : channel_values(deviation)) {
    options.scale.push_back(static_cast<float>(factor / each));
  }
}

/// A class of Transformers' image processors, with its defaults for the keys that files leave out.
/// The same keys mean other things in other classes, so only these are read.
struct ImageProcessor {
  std::string_view name;
  Interpolation interpolation = Interpolation::bicubic;
  bool sizes_shortest_edge = false;  ///< What a `size` of one number means; else it is a square.
  bool crops = false;
  bool bounds_edges = false;  ///< It sizes the shortest edge, up to a longest, and does not crop.
};

constexpr auto image_processors = std::to_array<ImageProcessor>({
    {.name = "beit"},
    {.name = "bit", .sizes_shortest_edge = true, .crops = true},
    {.name = "clip", .sizes_shortest_edge = true, .crops = true},
    {.name = "convnext", .sizes_shortest_edge = true},
    {.name = "deit", .crops = true},
    {.name = "mobilenetv1",
     .interpolation = Interpolation::bilinear,
     .sizes_shortest_edge = true,
     .crops = true},
    {.name = "mobilenetv2",
     .interpolation = Interpolation::bilinear,
     .sizes_shortest_edge = true,
     .crops = true},
    {.name = "mobilevit", .sizes_shortest_edge = true, .crops = true},
    {.name = "rtdetr", .interpolation = Interpolation::bilinear},
    {.name = "segformer", .interpolation = Interpolation::bilinear},
    {.name = "siglip"},
    {.name = "vit", .interpolation = Interpolation::bilinear},
    {.name = "conditionaldetr", .interpolation = Interpolation::bilinear, .bounds_edges = true},
    {.name = "deformabledetr", .interpolation = Interpolation::bilinear, .bounds_edges = true},
    {.name = "detr", .interpolation = Interpolation::bilinear, .bounds_edges = true},
    {.name = "yolos", .interpolation = Interpolation::bilinear, .bounds_edges = true},
});

/// Transformers writes null for what a class leaves to its default.
template <class Value>
Value value_or(const json& config, const char* key, const Value& usual) {
  const auto found = config.find(key);
  return found == config.end() || found->is_null() ? usual : found->get<Value>();
}

const ImageProcessor& image_processor_of(const json& processor, const json& model) {
  auto type = value_or<std::string>(model, "model_type", "");
  type = value_or(processor, "feature_extractor_type", type);
  type = value_or(processor, "image_processor_type", type);
  std::string name = lower_case(
      type.substr(0, std::min(type.find("ImageProcessor"), type.find("FeatureExtractor"))));
  std::erase(name, '_');
  const auto* const found = std::ranges::find(image_processors, name, &ImageProcessor::name);
  if (found == image_processors.end())
    fail_unsupported("Tachy does not know the image processor '{}'", type);
  return *found;
}

/// By Pillow's number.
Interpolation resampling_of(const json& processor, Interpolation usual) {
  const json filter = processor.value("resample", json());
  if (filter.is_null()) return usual;
  if (filter == 0) return Interpolation::nearest;
  if (filter == 2) return Interpolation::bilinear;
  if (filter == 3) return Interpolation::bicubic;
  fail_unsupported("Tachy lacks the filter {} of 'resample'", filter.dump());
}

Extent sides_of(const json& size) {
  if (size.is_number()) return extent_of(size, size);
  if (size.is_array()) return extent_of(size.at(0), size.at(1));
  if (!size.contains("shortest_edge")) return extent_of(size.at("height"), size.at("width"));
  if (size.size() > 1) fail_unsupported("Tachy cannot resize to {}", size.dump());
  return extent_of(size.at("shortest_edge"), size.at("shortest_edge"));
}

Extent side_of_detector(const json& size) {
  return sides_of(size.contains("shortest_edge") ? size.at("shortest_edge") : size);
}

void set_resize_and_crop(const json& processor, const ImageProcessor& kind,
                         PreprocessingOptions& options) {
  if (!value_or(processor, "do_resize", true) || value_or(processor, "do_pad", false)) {
    fail_unsupported("Tachy follows neither 'do_resize: false' nor 'do_pad'");
  }
  const json& size = processor.at("size");
  const Extent resized = sides_of(size);
  const bool keeps_proportions =
      size.is_number() ? !value_or(processor, "default_to_square", !kind.sizes_shortest_edge)
                       : size.contains("shortest_edge");
  options.size = resized;
  options.fit = keeps_proportions ? Fit::crop : Fit::stretch;
  const bool crops = value_or(processor, "do_center_crop", kind.crops);
  if (kind.name == "convnext") {
    if (crops || !keeps_proportions) fail_unsupported("Tachy cannot resize to {}", size.dump());
    constexpr std::int64_t stretched_from = 384;
    if (resized.height >= stretched_from) {
      options.fit = Fit::stretch;
    } else {
      options.crop_from = before_crop(resized, value_or(processor, "crop_pct", 0.875));
    }
  } else if (crops) {
    options.crop_from = resized;
    options.size = sides_of(processor.at("crop_size"));
  } else if (keeps_proportions) {
    fail_unsupported("Tachy cannot size the shortest edge without a crop");
  }
}

}  // namespace

PreprocessingOptions timm_preprocessing(const json& config, Extent fixed) {
  const auto size_at = [&](const char* key) {
    return extent_of(config.at(key).at(1), config.at(key).at(2));
  };
  Extent size = size_at("input_size");
  double share = value_or(config, "crop_pct", 0.875);
  if (size != fixed && config.contains("test_input_size") && size_at("test_input_size") == fixed) {
    size = fixed;
    share = value_or(config, "test_crop_pct", share);
  }
  const auto mode = value_or<std::string>(config, "crop_mode", "center");
  if (mode != "center" && mode != "squash")
    fail_unsupported("Tachy lacks the 'crop_mode' {}", mode);

  PreprocessingOptions options{
      .size = size,
      .fit = mode == "center" ? Fit::crop : Fit::stretch,
      .crop_from = before_crop(size, share),
      .interpolation = parse_word<Interpolation>(config.at("interpolation").get<std::string>())};
  set_normalization(1.0 / 255, config.at("mean"), config.at("std"), options);
  return options;
}

PreprocessingOptions transformers_preprocessing(const json& processor, const json& model,
                                                Extent fixed) {
  const ImageProcessor& kind = image_processor_of(processor, model);
  PreprocessingOptions options{.interpolation = resampling_of(processor, kind.interpolation)};
  if (kind.bounds_edges) {
    // These keep a picture's proportions, which a fixed input cannot.
    options.size =
        fixed.height != 0 && fixed.width != 0 ? fixed : side_of_detector(processor.at("size"));
    options.fit = Fit::stretch;
  } else {
    set_resize_and_crop(processor, kind, options);
  }

  const double factor = value_or(processor, "do_rescale", true)
                            ? value_or(processor, "rescale_factor", 1.0 / 255)
                            : 1;
  const bool is_mobilevit = kind.name == "mobilevit";
  if (!is_mobilevit && value_or(processor, "do_normalize", kind.name != "rtdetr")) {
    set_normalization(factor, processor.at("image_mean"), processor.at("image_std"), options);
  } else {
    set_normalization(factor, 0, 1, options);
  }
  if (is_mobilevit && value_or(processor, "do_flip_channel_order", true))
    options.colours = Colours::bgr;
  return options;
}

}  // namespace tachy
