// 1 x boxes x 6, with a row for each object: YOLOv10, YOLO26, and exports that hold their NMS.
#include <utility>

#include "tasks/detections.hpp"

namespace tachy {
namespace {

/// This head may keep as many boxes as it has cells, but then it has ranked them.
void expect_ranked(const BoxTable& table) {
  for (std::int64_t box = 1; box < table.boxes; ++box) {
    if (table.at(box, 4) > table.at(box - 1, 4) + score_rounding) {
      fail_layout(
          "there is a row for each anchor, so an object has many boxes, as with --head deepstream");
    }
  }
}

TaskResult predict_end_to_end(const HeadInput& input) {
  const BoxTable table(input);
  // 300 is what such heads keep, and by chance some inputs' count of anchors.
  if (table.boxes != 300 && counts_cells_or_anchors(table.boxes, input.transform.input)) {
    expect_ranked(table);
  }
  if (input.settings.task != ModelTask::obb) return predict_rows(table, input);
  // A rotated box has a centre and a size instead of corners.
  BoxCandidates candidates = by_class_numbers(table, input.format.classes, input.limits);
  expect_pixels(table);
  const auto box_at = [&](std::int64_t row) { return table.centred_box(row); };
  return predict_objects(table, std::move(candidates), box_at, input);
}

}  // namespace

constexpr HeadReader end_to_end_head{
    .fields =
        "left, top, right and bottom in pixels; a score; the number of a class. No NMS is run",
    .is_letterboxed = true,
    .has_further_fields = true,
    .match = match_class_numbers,
    .predict = predict_end_to_end};

}  // namespace tachy
