#include "tasks/head.hpp"

#include <array>
#include <cmath>

#include "base/error.hpp"

namespace tachy {
namespace {

/// In the order of `Head`.
constexpr std::array head_readers{
    &yolov5_head,     &yolov8_head, &end_to_end_head,     &rt_detr_head,  &yolox_head,
    &deepstream_head, &yolov7_head, &paddle_head,         &separate_head, &tensorflow_head,
    &yolo_nas_head,   &detr_head,   &deformable_detr_head};

}  // namespace

const HeadReader& reader_of(Head head) { return *head_readers.at(static_cast<std::size_t>(head)); }

std::vector<Head> detector_heads() {
  std::vector<Head> heads;
  while (heads.size() < words_for(Head{}).size()) heads.push_back(static_cast<Head>(heads.size()));
  return heads;
}

void fail_nan() {
  fail_invalid("the model's outputs are NaN; its weights or input hold one, or a layer overflows");
}

void fail_layout(std::string_view sign) {
  fail_invalid(
      "the output does not have the layout that it is read in: {}. --task none gives the tensors",
      sign);
}

void expect_score(float score) {
  if (std::isnan(score)) fail_nan();
  if (score < -score_rounding || score > 1 + score_rounding) {
    fail_layout(fmt::format("a score is {}, which is not from 0 to 1", score));
  }
}

}  // namespace tachy
