// What a run gives, as text: predictions, or a summary of each tensor.
#include "report/predictions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/numbers.hpp"
#include "base/shape.hpp"
#include "base/text.hpp"
#include "datasets/coco_masks.hpp"
#include "ops/elements.hpp"
#include "report/json_document.hpp"
#include "tachy/files.hpp"

namespace tachy {
namespace {

constexpr std::size_t shown_elements = 10;

std::string format_element(double value) { return fmt::format("{:.5g}", value); }
std::string format_element(std::int64_t value) { return std::to_string(value); }
std::string format_element(std::uint64_t value) { return std::to_string(value); }

template <class Wide>
std::string summarize_elements(std::vector<Wide> values) {
  std::string text = "  [";
  for (std::size_t index = 0; index < std::min(values.size(), shown_elements); ++index) {
    text += (index == 0 ? "" : " ") + format_element(values[index]);
  }
  text += values.size() > shown_elements ? " ...]\n" : "]\n";

  const std::size_t nans = std::erase_if(values, [](Wide value) { return std::isnan(value); });
  if (!values.empty()) {
    const auto [least, most] = std::ranges::minmax(values);
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    text += fmt::format("  min {}  max {}  mean {}\n", format_element(least), format_element(most),
                        format_element(sum / static_cast<double>(values.size())));
  }
  if (nans != 0) text += fmt::format("  {} NaN\n", nans);
  return text;
}

const Mask* mask_at(const TaskResult& found, std::size_t index) {
  return found.masks.empty() ? nullptr : &found.masks[index];
}

std::string describe_place(const Prediction& found, const Mask* mask) {
  std::string text;
  if (found.box && found.angle) {
    const RotatedBox box = rotated(*found.box, *found.angle);
    text = fmt::format(
        "  x {:6.1f}  y {:6.1f}  width {:6.1f}  height {:6.1f}  angle {:6.1f} degrees",
        box.centre.x, box.centre.y, box.width, box.height, box.angle * 180 / std::numbers::pi);
  } else if (const std::optional<Box>& box = found.box) {
    text = fmt::format("  left {:6.1f}  top {:6.1f}  right {:6.1f}  bottom {:6.1f}", box->left,
                       box->top, box->right, box->bottom);
  }
  if (mask != nullptr) text += fmt::format("  mask of {}", count_of(area_of(*mask), "pixel"));
  constexpr std::size_t points_per_line = 3;
  for (std::size_t index = 0; index < found.keypoints.size(); ++index) {
    const auto [x, y, score] = found.keypoints[index];
    text += fmt::format("{}{:4}: {:6.1f} {:6.1f} {:.2f}",
                        index % points_per_line == 0 ? "\n        " : "  ", index, x, y, score);
  }
  return text;
}

Json json_of_prediction(const Prediction& found, const Mask* mask) {
  Json entry{
      {"class_id", found.class_id}, {"name", found.name}, {"score", as_written(found.score)}};
  if (const std::optional<Box>& box = found.box) {
    entry["box"] = {as_written(box->left), as_written(box->top), as_written(box->right),
                    as_written(box->bottom)};
  }
  if (found.box && found.angle) {
    entry["angle"] = as_written(*found.angle);
    for (const auto [x, y] : corners_of(rotated(*found.box, *found.angle))) {
      entry["corners"].push_back(
          {as_written(static_cast<float>(x)), as_written(static_cast<float>(y))});
    }
  }
  for (const auto [x, y, score] : found.keypoints)
    entry["keypoints"].push_back({as_written(x), as_written(y), as_written(score)});
  if (mask != nullptr) {
    entry["mask"] = {{"size", {mask->size.height, mask->size.width}},
                     {"counts", coco_counts_of(*mask)}};
    entry["area"] = area_of(*mask);
  }
  return entry;
}

}  // namespace

std::string format_predictions(const Sample& sample, const TaskResult& found) {
  std::string text = printable(sample.item->path);
  if (sample.frame)
    text += fmt::format(", frame {} at {:.3f} s", sample.frame->number, sample.frame->time);
  if (found.format.task == ModelTask::detect || found.format.task == ModelTask::semantic) {
    const std::size_t count = found.predictions.size();
    const Extent size = sample.transform.picture;
    text += fmt::format(": {} {}{} in {}x{} pixels", count,
                        found.task == ModelTask::semantic ? "class" : "box", count == 1 ? "" : "es",
                        size.width, size.height);
  }
  text += '\n';

  std::size_t widest = 0;
  for (const Prediction& each : found.predictions) {
    widest = std::max(widest, display_width(printable(each.name)));
  }
  for (std::size_t index = 0; const Prediction& each : found.predictions) {
    const std::string name = printable(each.name);
    const std::string place = describe_place(each, mask_at(found, index++));
    text += fmt::format("  {:.4f}  {}{:{}}{}\n", each.score, name, "",
                        place.empty() ? 0 : widest - display_width(name), place);
  }
  return text;
}

std::string format_yolo_text(Extent size, const TaskResult& found, bool with_scores) {
  const auto pair = [&](double x, double y) {
    return fmt::format(" {:.6f} {:.6f}", x / static_cast<double>(size.width),
                       y / static_cast<double>(size.height));
  };
  std::string text;
  for (std::size_t index = 0; const Prediction& each : found.predictions) {
    const Mask* const mask = mask_at(found, index++);
    if (!each.box) {
      text += fmt::format("{:.4f} {}\n", each.score, printable(each.name));
      continue;
    }
    text += std::to_string(each.class_id);
    const RotatedBox box = rotated(*each.box, each.angle.value_or(0));
    if (mask != nullptr) {
      for (const auto [x, y] : outline_of(*mask)) text += pair(x, y);
    } else if (each.angle) {
      for (const auto [x, y] : corners_of(box)) text += pair(x, y);
    } else {
      text += pair(box.centre.x, box.centre.y) + pair(box.width, box.height);
    }
    // In labels, the third number is a visibility.
    for (const auto [x, y, score] : each.keypoints) {
      text += pair(x, y) + (with_scores ? fmt::format(" {:.6f}", score)
                                        : fmt::format(" {}", score >= 0.5F ? 2 : 0));
    }
    text += with_scores ? fmt::format(" {:.6f}\n", each.score) : "\n";
  }
  return text;
}

std::string PredictionsDocument::lead_in() {
  if (std::exchange(is_open_, true)) return ",\n  ";
  return fmt::format("{{\"schema_version\": {}, \"pictures\": [\n  ", schema_version);
}

std::string PredictionsDocument::add(const Sample& sample, const TaskResult& found) {
  Json picture{{"path", sample.item->path}};
  if (sample.frame) picture.update({{"frame", sample.frame->number}, {"time", sample.frame->time}});
  picture.update({{"width", sample.transform.picture.width},
                  {"height", sample.transform.picture.height},
                  {"task", word_for(found.task)},
                  {"predictions", Json::array()}});
  for (std::size_t index = 0; const Prediction& each : found.predictions) {
    picture["predictions"].push_back(json_of_prediction(each, mask_at(found, index++)));
  }
  if (found.format.is_multi_label) picture["multi_label"] = true;
  return lead_in() + json_text(picture, -1);
}

std::string PredictionsDocument::add_failure(std::string_view path, std::string_view message) {
  return lead_in() + json_text({{"path", path}, {"error", message}}, -1);
}

std::string PredictionsDocument::finish(std::span<const std::string> warnings) const {
  return is_open_ ? fmt::format("\n], \"warnings\": {}}}\n", json_text(warnings, -1)) : "";
}

std::string summarize(std::string_view name, const Tensor& tensor) {
  std::string text = fmt::format("{}: {}\n", printable(name), format_type(type_of(tensor)));
  ops::with_wide_type(tensor.type(), [&]<class Wide>(Wide) {
    text += summarize_elements(ops::load_all<Wide>(tensor));
  });
  return text;
}

}  // namespace tachy
