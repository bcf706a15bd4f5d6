// What DeepStream-Yolo's exports give for each anchor, before NMS: 1 x boxes x 6, with corners, a
// score and a class. Earlier ones give a centre and a size, a score and a class as three outputs.
#include <utility>

#include "tasks/separate_outputs.hpp"

namespace tachy {
namespace {

std::optional<OutputFormat> match_deepstream(const HeadQuery& query) {
  const bool is_one_of_three =
      query.outputs.size() == 3 && query.shape().size() == 3 && query.shape()[2] == 4;
  return is_one_of_three ? match_separate_outputs(query) : match_class_numbers(query);
}

TaskResult predict_deepstream(const HeadInput& input) {
  if (input.outputs[input.format.output].shape().back() == 6)
    return predict_rows(BoxTable(input), input);
  const BoxTable table(gather_rows(input));
  BoxCandidates candidates = by_class_numbers(table, input.format.classes, input.limits);
  expect_pixels(table);
  const auto box_at = [&](std::int64_t row) { return table.centred_box(row); };
  return predict_objects(table, std::move(candidates), box_at, input);
}

}  // namespace

constexpr HeadReader deepstream_head{
    .fields =
        "left, top, right and bottom in pixels (as an output of their own: centre and size); a "
        "score; the number of a class. NMS is run",
    .needs_nms = true,
    .is_letterboxed = true,
    .match = match_deepstream,
    .predict = predict_deepstream};

}  // namespace tachy
