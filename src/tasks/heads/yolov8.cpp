// 1 x (4 + classes) x boxes, or its transpose, with a box for each cell. YOLO11 has it too.
#include <algorithm>
#include <utility>

#include "tasks/detections.hpp"
#include "tasks/graph_evidence.hpp"

namespace tachy {
namespace {

std::optional<OutputFormat> match_yolov8(const HeadQuery& query) {
  const Shape& shape = query.shape();
  if (shape.size() != 3) return std::nullopt;
  const std::int64_t fields = 4 + query.named_classes();
  const bool boxes_last = shape[1] == fields || counts_grid_cells(shape[2], query.input) ||
                          (shape[2] != fields && shape[1] < shape[2]);
  return match_class_scores(query, 4, boxes_last);
}

/// Concat(Concat(centre, far corner - near corner) * strides, Sigmoid(classes))
bool ends_as_yolov8(const Ancestry& graph, const Node* last) {
  if (!joins(last, 2) || graph.source(last->inputs[1]) != ScoreSource::sigmoid) return false;
  const Node* const scaled = graph.maker(last->inputs[0]);
  const auto is_centre_and_size = [&](ValueId factor) {
    const Node* const box = graph.maker(factor);
    return joins(box, 2) && is_any(graph.maker(box->inputs[0]), {"Div", "Mul"}) &&
           is_any(graph.maker(box->inputs[1]), {"Sub"});
  };
  return is_any(scaled, {"Mul"}) && std::ranges::any_of(scaled->inputs, is_centre_and_size);
}

/// A class scores high in few cells, but a rotated box's angle is anything in all of them.
void expect_no_angle(const BoxTable& table) {
  const auto is_mostly_high = [&](std::int64_t field) {
    std::int64_t count = 0;
    for (std::int64_t row = 0; row < table.boxes; ++row) {
      count += table.at(row, field) > PredictionLimits().confidence ? 1 : 0;
    }
    return 2 * count > table.boxes;
  };
  if (table.boxes >= fewest_cells && is_mostly_high(table.fields - 1) && !is_mostly_high(4)) {
    fail_layout("the last field is high in most rows, as a rotated box's angle is and no score");
  }
}

TaskResult predict_yolov8(const HeadInput& input) {
  const BoxTable table(input);
  BoxCandidates candidates = by_class_scores(table, input.format.classes, input.limits);
  expect_dense_centres(table, input.transform.input);
  if (input.format.rests_on_shape && input.settings.task == ModelTask::detect)
    expect_no_angle(table);
  const auto box_at = [&](std::int64_t row) { return table.centred_box(row); };
  return predict_objects(table, std::move(candidates), box_at, input, 4 + input.format.classes);
}

}  // namespace

constexpr HeadReader yolov8_head{
    .fields = "centre x, centre y, width and height in pixels; a score for each class",
    .needs_nms = true,
    .is_letterboxed = true,
    .has_further_fields = true,
    .match = match_yolov8,
    .ends_graph = ends_as_yolov8,
    .predict = predict_yolov8};

}  // namespace tachy
