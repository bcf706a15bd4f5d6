// 1 x boxes x 4 and 1 x boxes x classes, before NMS: YOLO-NAS, DAMO-YOLO and MMYOLO.
#include <utility>

#include "tasks/separate_outputs.hpp"

namespace tachy {
namespace {

TaskResult predict_yolo_nas(const HeadInput& input) {
  const BoxTable table(join_boxes_and_scores(input));
  BoxCandidates candidates = by_class_scores(table, input.format.classes, input.limits);
  expect_pixels(table);
  const auto box_at = [&](std::int64_t row) { return table.corner_box(row); };
  return predict_objects(table, std::move(candidates), box_at, input);
}

}  // namespace

constexpr HeadReader yolo_nas_head{
    .fields = "an output of left, top, right and bottom in pixels; one with a score for each class",
    .needs_nms = true,
    .is_letterboxed = true,
    .match = [](const HeadQuery& query) { return match_boxes_and_scores(query); },
    .predict = predict_yolo_nas};

}  // namespace tachy
