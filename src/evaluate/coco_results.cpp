#include "evaluate/coco_results.hpp"

#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "datasets/coco_masks.hpp"

namespace tachy {
namespace {

/// A rotated box has Ultralytics' keys.
std::string further_keys(const Prediction& found, const Box& box, const Mask* mask) {
  std::vector<double> numbers;
  if (mask != nullptr) {
    return fmt::format(R"(, "segmentation": {{"size": [{}, {}], "counts": {}}})", mask->size.height,
                       mask->size.width, nlohmann::json(coco_counts_of(*mask)).dump());
  }
  if (found.angle) {
    const RotatedBox turned = rotated(box, *found.angle);
    for (const auto [x, y] : corners_of(turned)) numbers.insert(numbers.end(), {x, y});
    return fmt::format(R"(, "rbox": [{}, {}, {}, {}, {}], "poly": [{}])", turned.centre.x,
                       turned.centre.y, turned.width, turned.height, turned.angle,
                       fmt::join(numbers, ", "));
  }
  for (const auto [x, y, score] : found.keypoints) numbers.insert(numbers.end(), {x, y, score});
  return numbers.empty() ? "" : fmt::format(R"(, "keypoints": [{}])", fmt::join(numbers, ", "));
}

}  // namespace

void CocoResults::add(const std::filesystem::path& picture, const TaskResult& found,
                      const ObjectLabels& labels) {
  const std::string image = labels.image_id(picture);
  std::string text;
  for (std::size_t index = 0; index < found.predictions.size(); ++index) {
    const Prediction& each = found.predictions[index];
    const std::optional<std::int64_t> category = labels.category_id(each.class_id);
    if (!category || !each.box) continue;
    const auto [left, top, width, height] = region_of(*each.box);
    text += fmt::format(
        R"({}{{"image_id": {}, "category_id": {}, "bbox": [{}, {}, {}, {}], "score": {}{}}})",
        std::exchange(has_entries_, true) ? ",\n" : "\n", image, *category, left, top, width,
        height, each.score,
        further_keys(each, *each.box, found.masks.empty() ? nullptr : &found.masks[index]));
  }
  file_.write(text);
}

void CocoResults::commit() {
  file_.write("\n]\n");
  file_.commit();
}

}  // namespace tachy
