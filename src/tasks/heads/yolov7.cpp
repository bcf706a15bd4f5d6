// boxes x 7, after the model's own NMS: YOLOv7's --end2end for ONNX Runtime, and YOLO-NAS's
// flat format, which has the score before the class.
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "tasks/detections.hpp"

namespace tachy {
namespace {

std::optional<OutputFormat> match_yolov7(const HeadQuery& query) {
  if (query.shape().size() != 2 || query.shape()[1] != 7) return std::nullopt;
  return OutputFormat{.task = ModelTask::detect, .classes = query.named_classes()};
}

TaskResult predict_yolov7(const HeadInput& input) {
  const Tensor& output = input.outputs[input.format.output];
  const BoxTable given(output.reshaped({1, output.shape()[0], 7}));
  std::vector<BoxRow> rows(static_cast<std::size_t>(given.boxes));
  bool has_score_first = false;
  for (std::int64_t row = 0; row < given.boxes; ++row) {
    if (given.at(row, 0) != 0)
      fail_layout(fmt::format("a row is of picture {}, but there is one", given.at(row, 0)));
    rows[row] = {{given.at(row, 1), given.at(row, 2), given.at(row, 3), given.at(row, 4)},
                 given.at(row, 6),
                 given.at(row, 5)};
    has_score_first |=
        given.at(row, 5) != std::floor(given.at(row, 5)) || given.at(row, 6) > 1 + score_rounding;
  }
  for (BoxRow& row : rows) {
    if (has_score_first) std::swap(row.score, row.class_number);
  }
  return predict_rows(BoxTable(rows), input);
}

}  // namespace

constexpr HeadReader yolov7_head{.fields =
                                     "the picture's place in the batch; left, top, right and "
                                     "bottom in pixels; the number of a class and a score",
                                 .is_letterboxed = true,
                                 .mixes_pictures = true,
                                 .match = match_yolov7,
                                 .predict = predict_yolov7};

}  // namespace tachy
