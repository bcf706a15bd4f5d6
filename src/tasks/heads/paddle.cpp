// boxes x 6, after the model's own NMS: PaddleDetection's PP-YOLOE, PicoDet and RT-DETR. A second
// output counts each picture's rows.
#include <algorithm>

#include "tasks/detections.hpp"

namespace tachy {
namespace {

std::optional<OutputFormat> match_paddle(const HeadQuery& query) {
  const auto counts_several = [](const Shape& shape) { return shape.size() == 1 && shape[0] > 1; };
  if (query.shape().size() != 2 || query.shape()[1] != 6 ||
      std::ranges::any_of(query.outputs, counts_several)) {
    return std::nullopt;
  }
  return OutputFormat{.task = ModelTask::detect, .classes = query.named_classes()};
}

TaskResult predict_paddle(const HeadInput& input) {
  const Tensor& output = input.outputs[input.format.output];
  const BoxTable given(output.reshaped({1, output.shape()[0], 6}));
  std::vector<BoxRow> rows(static_cast<std::size_t>(given.boxes));
  for (std::int64_t row = 0; row < given.boxes; ++row) {
    rows[row] = {{given.at(row, 2), given.at(row, 3), given.at(row, 4), given.at(row, 5)},
                 given.at(row, 1),
                 given.at(row, 0)};
  }
  return predict_rows(BoxTable(rows), input);
}

}  // namespace

constexpr HeadReader paddle_head{
    .fields = "the number of a class; a score; left, top, right and bottom in pixels",
    .mixes_pictures = true,
    .match = match_paddle,
    .predict = predict_paddle};

}  // namespace tachy
