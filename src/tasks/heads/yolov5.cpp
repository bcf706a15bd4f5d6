// 1 x boxes x (5 + classes), with a row for each anchor of each cell.
#include <algorithm>
#include <utility>

#include "tasks/detections.hpp"
#include "tasks/graph_evidence.hpp"

namespace tachy {
namespace {

std::optional<OutputFormat> match_yolov5(const HeadQuery& query) {
  // Its variants for rotated boxes give a score for each degree, and no angle.
  return query.settings.task == ModelTask::obb ? std::nullopt : match_class_scores(query, 5);
}

/// For each level of the pyramid, Concat(centre, (2 s)^2 * anchors, scores), all from one Sigmoid
/// s.
bool ends_as_yolov5(const Ancestry& graph, const Node* last) {
  const auto is_square = [&](ValueId factor) {
    const Node* const node = graph.maker(factor);
    return (is_any(node, {"Pow"}) ||
            (is_any(node, {"Mul"}) && node->inputs[0] == node->inputs[1])) &&
           graph.source(node->inputs[0]) == ScoreSource::sigmoid;
  };
  const auto is_yolov5_level = [&](ValueId level) {
    const Node* const fields = graph.maker(level);
    if (!joins(fields, 3)) return false;
    const Node* const size = graph.maker(fields->inputs[1]);
    return graph.source(fields->inputs[0]) == ScoreSource::sigmoid && is_any(size, {"Mul"}) &&
           std::ranges::any_of(size->inputs, is_square) &&
           graph.source(fields->inputs[2]) == ScoreSource::sigmoid;
  };
  return is_any(last, {"Concat"}) && std::ranges::all_of(last->inputs, is_yolov5_level);
}

/// A YOLOv5 learns its class scores only where there are objects, so in any row they sum to about
/// one. Once the objectness is multiplied in, they vanish in the background.
void expect_objectness(const BoxTable& table, std::int64_t classes) {
  constexpr float least_sum = 0.05F;
  std::int64_t faint_rows = 0;
  for (std::int64_t row = 0; row < table.boxes; ++row) {
    float sum = 0;
    for (std::int64_t id = 0; id < classes && sum < least_sum; ++id) sum += table.at(row, 5 + id);
    const bool has_box = table.at(row, 2) > 0;
    faint_rows += has_box && sum < least_sum ? 1 : 0;
    if (4 * (row + 1 - faint_rows) >= table.boxes) return;
  }
  if (table.boxes < fewest_cells) return;
  fail_layout(
      "the class scores vanish in most rows, as if the objectness were multiplied into them. If a "
      "box has only a centre, a size and scores, give --head yolov8; if it has an objectness too, "
      "--head yolov5");
}

TaskResult predict_yolov5(const HeadInput& input) {
  const BoxTable table(input);
  BoxCandidates candidates = by_objectness(table, input.format.classes, input.limits);
  expect_dense_centres(table, input.transform.input);
  if (!input.settings.head) expect_objectness(table, input.format.classes);
  const auto box_at = [&](std::int64_t row) { return table.centred_box(row); };
  return predict_objects(table, std::move(candidates), box_at, input, 5 + input.format.classes);
}

}  // namespace

constexpr HeadReader yolov5_head{
    .fields = "centre x, centre y, width and height in pixels; objectness; a score for each class",
    .needs_nms = true,
    .is_letterboxed = true,
    .has_further_fields = true,
    .match = match_yolov5,
    .ends_graph = ends_as_yolov5,
    .predict = predict_yolov5};

}  // namespace tachy
