// 1 x queries x 6 or (4 + classes), with boxes in shares of the input.
#include <utility>

#include "tasks/detections.hpp"

namespace tachy {
namespace {

std::optional<OutputFormat> match_rt_detr(const HeadQuery& query) {
  const bool has_rows_of_6 = query.shape().size() == 3 && query.shape()[2] == 6;
  return has_rows_of_6 ? match_class_numbers(query) : match_class_scores(query, 4);
}

/// Rows of 6 end in a score and a class, or in the scores of two classes.
bool ends_in_two_scores(const BoxTable& table, std::int64_t classes) {
  if (classes != 0 && classes != 2) return false;
  for (std::int64_t box = 0; box < table.boxes; ++box) {
    if (table.at(box, 5) > 0 && table.at(box, 5) < 1) return true;
  }
  return false;
}

BoxCandidates rt_detr_candidates(const BoxTable& table, std::int64_t classes,
                                 PredictionLimits limits) {
  if (table.fields != 6) return by_class_scores(table, classes, limits);
  limits.every_class = false;  // So that both kinds of row give one box each.
  return ends_in_two_scores(table, classes) ? by_class_scores(table, 2, limits)
                                            : by_class_numbers(table, classes, limits);
}

TaskResult predict_rt_detr(const HeadInput& input) {
  const BoxTable table(input);
  BoxCandidates candidates = rt_detr_candidates(table, input.format.classes, input.limits);
  expect_shares(table);
  const auto box_at = [&](std::int64_t row) {
    return table.centred_box(row, input.transform.input);
  };
  return predict_objects(table, std::move(candidates), box_at, input);
}

}  // namespace

constexpr HeadReader rt_detr_head{
    .fields =
        "centre and size from 0 to 1; a score and the number of a class, or a score for each class",
    .match = match_rt_detr,
    .predict = predict_rt_detr};

}  // namespace tachy
