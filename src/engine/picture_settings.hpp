// The preprocessing and post-processing that an engine stores, as plain data. pictures/ and tasks/
// act on them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace tachy {

/// What is done about a picture whose proportions are not the input's.
enum class Fit : std::uint8_t { stretch, letterbox, crop, letterbox_top_left };

constexpr bool pads(Fit fit) { return fit == Fit::letterbox || fit == Fit::letterbox_top_left; }

/// The first three are Pillow's, of which the first two antialias.
enum class Interpolation : std::uint8_t { bilinear, bicubic, nearest, opencv_linear, opencv_area };

enum class Colours : std::uint8_t { rgb, bgr, grey };

enum class PictureLayout : std::uint8_t { nchw, nhwc };

/// `segment`, `pose` and `obb` add a mask, key points or an angle to each box.
enum class ModelTask : std::uint8_t { none, classify, detect, segment, pose, obb, semantic };

/// How a detector lays out its boxes; each has a file in tasks/heads/.
enum class Head : std::uint8_t {
  yolov5,
  yolov8,
  end_to_end,
  rt_detr,
  yolox,
  deepstream,
  yolov7,
  paddle,
  separate,
  tensorflow,
  yolo_nas,
  detr,
  deformable_detr,
};

/// The words that options and engine files use, in the order of each enum.
std::span<const std::string_view> words_for(Fit);
std::span<const std::string_view> words_for(Interpolation);
std::span<const std::string_view> words_for(Colours);
std::span<const std::string_view> words_for(PictureLayout);
std::span<const std::string_view> words_for(ModelTask);
std::span<const std::string_view> words_for(Head);

template <class Enum>
std::string_view word_for(Enum value) {
  return words_for(Enum{})[static_cast<std::size_t>(value)];
}

/// Throws, with the words that there are, on any other.
std::size_t position_of_word(std::span<const std::string_view> words, std::string_view word);

template <class Enum>
Enum parse_word(std::string_view word) {
  return static_cast<Enum>(position_of_word(words_for(Enum{}), word));
}

struct Extent {
  std::int64_t height = 0;
  std::int64_t width = 0;

  bool operator==(const Extent&) const = default;
};

/// Keeps the element count of a picture's tensor far from overflow.
inline constexpr std::int64_t longest_input_side = 1 << 16;

/// Where the batch's other axes are.
struct PictureAxes {
  std::size_t channel;
  std::size_t height;
  std::size_t width;
};

constexpr PictureAxes axes_of(PictureLayout order) {
  return order == PictureLayout::nchw ? PictureAxes{1, 2, 3} : PictureAxes{3, 1, 2};
}

constexpr std::int64_t channels_of(Colours colours) { return colours == Colours::grey ? 1 : 3; }

struct Preprocessing {
  std::string input;
  Extent size;  ///< A side of 0 follows the picture.
  Fit fit = Fit::stretch;
  /// The picture is fitted to this instead of `size`, which is then cut from its middle.
  std::optional<Extent> crop_from;
  Interpolation interpolation = Interpolation::bilinear;
  std::int64_t pad = 114;  ///< The grey of a letterbox's bars.
  Colours colours = Colours::rgb;
  PictureLayout order = PictureLayout::nchw;
  /// An element is (pixel - mean) * scale, for pixels from 0 to 255. Both have a value for each
  /// channel, in the tensor's order.
  std::vector<float> mean;
  std::vector<float> scale;
  /// A letterbox rounds the picture's shorter side up, as `yolo val` does. Engines do not store it.
  bool rounds_up = false;

  bool operator==(const Preprocessing&) const = default;
};

/// The post-processing. Without a task, users get the outputs as tensors.
struct Postprocessing {
  std::optional<ModelTask> task;
  std::optional<Head> head;  ///< A detector without one has one of Ultralytics' layouts.
  std::vector<std::string> class_names;
  std::optional<std::size_t> output;  ///< The position of the one that holds the predictions.
  /// What the graph proves of a classifier's or a semantic model's scores.
  bool gives_logit = false;
  bool gives_probability = false;
  bool is_multi_label = false;        ///< A classifier's scores are independent of each other.
  bool skips_further_fields = false;  ///< The user wants only the boxes of masks or key points.
  /// A copy of the graph's, for heads that read several outputs. Engines do not store it.
  std::vector<std::string> output_names;

  bool operator==(const Postprocessing&) const = default;
};

/// The port's axes. One of batch, height and width alone gains a single channel.
std::vector<PortAxis> picture_axes(const GraphPort& port, PictureLayout order);

/// The port that takes the pictures. Throws unless the settings are sound and suit it.
const GraphPort& checked_picture_port(const Preprocessing& preprocessing, const Graph& graph);

}  // namespace tachy
