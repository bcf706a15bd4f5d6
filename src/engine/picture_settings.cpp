#include "engine/picture_settings.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/error.hpp"

namespace tachy {
namespace {

using namespace std::string_view_literals;

constexpr std::array fit_words{"stretch"sv, "letterbox"sv, "crop"sv, "letterbox-top-left"sv};
constexpr std::array interpolation_words{"bilinear"sv, "bicubic"sv, "nearest"sv, "opencv-linear"sv,
                                         "opencv-area"sv};
constexpr std::array colour_words{"rgb"sv, "bgr"sv, "grey"sv};
constexpr std::array order_words{"nchw"sv, "nhwc"sv};
constexpr std::array task_words{"none"sv, "classify"sv, "detect"sv,  "segment"sv,
                                "pose"sv, "obb"sv,      "semantic"sv};
constexpr std::array head_words{"yolov5"sv,         "yolov8"sv,     "end-to-end"sv, "rt-detr"sv,
                                "yolox"sv,          "deepstream"sv, "yolov7"sv,     "paddle"sv,
                                "separate"sv,       "tensorflow"sv, "yolo-nas"sv,   "detr"sv,
                                "deformable-detr"sv};

void check_sizes(const Preprocessing& preprocessing) {
  const Extent size = preprocessing.size;
  const Extent source = preprocessing.crop_from.value_or(size);
  for (const std::int64_t side : {size.height, size.width, source.height, source.width}) {
    if (side < 0 || side > longest_input_side) {
      fail_invalid("expected sides of at most {} pixels, found {}", longest_input_side, side);
    }
  }
  if (!preprocessing.crop_from) return;
  if (pads(preprocessing.fit)) fail_invalid("a letterbox cannot have 'crop-from'");
  if (size.height == 0 || size.width == 0) fail_invalid("'crop-from' needs a 'size' to crop to");
  if (source.height < size.height || source.width < size.width) {
    fail_invalid("cannot crop {}x{} from {}x{}", size.height, size.width, source.height,
                 source.width);
  }
}

void check_per_channel(std::string_view name, std::span<const float> values, Colours colours) {
  if (std::ssize(values) != channels_of(colours)) {
    fail_invalid("'{}' has {} values, but {} takes {}", name, values.size(), word_for(colours),
                 colours == Colours::grey ? "1" : "1 or 3");
  }
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    fail_invalid("'{}' is not finite", name);
  }
}

void check_port(const Preprocessing& preprocessing, const GraphPort& port) {
  if (port.type == DataType::boolean) fail_invalid("a bool input cannot take pictures");
  if (!port.axes) return;
  const std::vector<PortAxis> axes = picture_axes(port, preprocessing.order);
  if (axes.size() != 4) fail_invalid("a picture takes 3 or 4 axes, but it has {}", axes.size());
  if (axes[0].size == 0) fail_invalid("its batch is empty");
  const auto expect = [&](std::size_t axis, std::int64_t size, std::string_view what) {
    if (const auto fixed = axes[axis].size; fixed && (*fixed != size || size == 0)) {
      fail_invalid("as {} its {} is {}, but the settings make it {}", word_for(preprocessing.order),
                   what, *fixed, size);
    }
  };
  const PictureAxes at = axes_of(preprocessing.order);
  expect(at.channel, channels_of(preprocessing.colours), "number of channels");
  expect(at.height, preprocessing.size.height, "height");
  expect(at.width, preprocessing.size.width, "width");
}

}  // namespace

std::span<const std::string_view> words_for(Fit) { return fit_words; }
std::span<const std::string_view> words_for(Interpolation) { return interpolation_words; }
std::span<const std::string_view> words_for(Colours) { return colour_words; }
std::span<const std::string_view> words_for(PictureLayout) { return order_words; }
std::span<const std::string_view> words_for(ModelTask) { return task_words; }
std::span<const std::string_view> words_for(Head) { return head_words; }

std::size_t position_of_word(std::span<const std::string_view> words, std::string_view word) {
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    fail_invalid("expected {} or {}, found '{}'", fmt::join(words.first(words.size() - 1), ", "),
                 words.back(), word);
  }
  return static_cast<std::size_t>(found - words.begin());
}

std::vector<PortAxis> picture_axes(const GraphPort& port, PictureLayout order) {
  std::vector<PortAxis> axes = port.axes.value_or(std::vector<PortAxis>());
  if (axes.size() == 3) {
    axes.insert(axes.begin() + static_cast<std::ptrdiff_t>(axes_of(order).channel), {.size = 1});
  }
  return axes;
}

const GraphPort& checked_picture_port(const Preprocessing& preprocessing, const Graph& graph) {
  const auto port = std::ranges::find(graph.inputs, preprocessing.input, &GraphPort::name);
  if (port == graph.inputs.end()) {
    fail_invalid("the preprocessing is for '{}', which is no input", preprocessing.input);
  }
  with_context([&] { return fmt::format("input '{}'", port->name); },
               [&] { check_port(preprocessing, *port); });
  check_sizes(preprocessing);
  check_per_channel("mean", preprocessing.mean, preprocessing.colours);
  check_per_channel("scale", preprocessing.scale, preprocessing.colours);
  if (preprocessing.pad < 0 || preprocessing.pad > 255) {
    fail_invalid("expected a 'pad' from 0 to 255, found {}", preprocessing.pad);
  }
  return *port;
}

}  // namespace tachy
