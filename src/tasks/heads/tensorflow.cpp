// TensorFlow's Object Detection API: boxes, scores, classes and their count as separate outputs,
// after the model's own NMS.
#include <utility>

#include "tasks/separate_outputs.hpp"

namespace tachy {
namespace {

TaskResult predict_tensorflow(const HeadInput& input) {
  const BoxTable table(gather_rows(input));
  BoxCandidates candidates = by_class_numbers(table, input.format.classes, input.limits);
  expect_shares(table);
  const auto width = static_cast<float>(input.transform.input.width);
  const auto height = static_cast<float>(input.transform.input.height);
  const auto box_at = [&](std::int64_t row) {
    return Box{table.at(row, 1) * width, table.at(row, 0) * height, table.at(row, 3) * width,
               table.at(row, 2) * height};
  };
  return predict_objects(table, std::move(candidates), box_at, input);
}

}  // namespace

constexpr HeadReader tensorflow_head{.fields =
                                         "an output of top, left, bottom and right from 0 to 1; "
                                         "one of scores; one of classes' numbers",
                                     .match = match_separate_outputs,
                                     .predict = predict_tensorflow};

}  // namespace tachy
