// From a model's input and a user's options to a `Preprocessing`. The input gives the plain
// settings, a preset replaces some of them, and single options amend the result.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/compiled_model.hpp"

namespace tachy {

enum class Preset : std::uint8_t {
  imagenet,
  ultralytics,
  yolox,
  deepstream,
  yolov7,
  yolo_nas,
  rt_detr,
  detr,
  torchvision,
  tensorflow
};

std::span<const std::string_view> words_for(Preset);

/// What is not set stays as it is. `Preprocessing` gives the meanings.
struct PreprocessingOptions {
  std::optional<Preset> preset;  ///< Replaces what the model had; the others then amend it.
  std::optional<Extent> size;
  std::optional<Fit> fit;
  std::optional<Extent> crop_from;
  std::optional<Interpolation> interpolation;
  std::optional<std::int64_t> pad;
  std::optional<Colours> colours;
  std::optional<PictureLayout> order;
  std::vector<float> mean;   ///< One value serves all channels.
  std::vector<float> scale;  ///< Likewise.

  bool operator==(const PreprocessingOptions&) const = default;
};

/// The letterbox transform: where a picture lies in an input tensor, once it is resized and then
/// padded or cropped. Post-processing inverts it to give boxes in the picture's own pixels.
struct LetterboxTransform {
  Extent picture;
  Extent input;
  Extent resized;
  /// The corner of the resized picture, from that of the input; negative where it is cropped.
  std::int64_t top = 0;
  std::int64_t left = 0;
  /// A model that asks for the picture's size is told that the input is a square of this side, and
  /// so gives its boxes in those units. Otherwise 0.
  std::int64_t stated_side = 0;

  bool operator==(const LetterboxTransform&) const = default;
};

/// The first input whose axes show that it takes pictures, or null.
const GraphPort* find_picture_port(const Graph& graph);

/// For when the user has brought pictures or options for them, so that a less evident input will
/// do.
const GraphPort& required_picture_port(const CompiledModel& model,
                                       std::optional<PictureLayout> order);

/// Stretched to the port's own size; floats go from 0 to 1, and integers stay pixels.
Preprocessing plain_preprocessing(const GraphPort& port, std::optional<PictureLayout> order);

/// The same for the model's picture input. Throws if it has none.
inline Preprocessing plain_preprocessing(const CompiledModel& model) {
  return plain_preprocessing(required_picture_port(model, {}), {});
}

/// The height and width of the input that takes pictures; zero if there is none.
Extent picture_extent(const std::optional<Preprocessing>& settings,
                      std::span<const GraphPort> ports, std::span<const Tensor> inputs);

void apply_preset(Preset preset, const GraphPort& port, Preprocessing& settings);

/// Applies all of the options but the preset.
void amend_preprocessing(const PreprocessingOptions& options, Preprocessing& settings);

/// Throws if the mean and scale ruin the pixels of an input of this type, and notes lesser doubts.
void check_normalization(const PreprocessingOptions& options, const Preprocessing& settings,
                         DataType type, std::vector<std::string>& notes);

/// The options that make these settings, in the order of the manual.
std::vector<std::pair<std::string, std::string>> spell_out(const Preprocessing& settings);

/// "--size 224x224 --resize crop ...".
std::string format_as_flags(const Preprocessing& settings);

}  // namespace tachy
