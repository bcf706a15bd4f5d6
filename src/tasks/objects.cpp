// From selected rows to predictions in the picture's pixels.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/exact_math.hpp"
#include "base/shape.hpp"
#include "tasks/detections.hpp"
#include "tasks/masks.hpp"

namespace tachy {
namespace {

/// Inverts the letterbox transform.
class ToPicture {
 public:
  ToPicture(const LetterboxTransform& transform, bool clips)
      : transform_(transform), clips_(clips) {}

  [[nodiscard]] float x(double place) const {
    return back(place, transform_.left, transform_.resized.width, transform_.picture.width);
  }

  [[nodiscard]] float y(double place) const {
    return back(place, transform_.top, transform_.resized.height, transform_.picture.height);
  }

  [[nodiscard]] Box box(const Box& box) const {
    return {x(box.left), y(box.top), x(box.right), y(box.bottom)};
  }

 private:
  [[nodiscard]] float back(double place, std::int64_t corner, std::int64_t resized,
                           std::int64_t side) const {
    const double share = (place - static_cast<double>(corner)) / static_cast<double>(resized);
    return static_cast<float>((clips_ ? std::clamp(share, 0.0, 1.0) : share) *
                              static_cast<double>(side));
  }

  const LetterboxTransform& transform_;
  bool clips_;
};

double gain_of(std::int64_t to, std::int64_t from) {
  return static_cast<double>(to) / static_cast<double>(from);
}

/// It is never clipped, which would move it. Undoing a stretch makes a parallelogram, of which this
/// keeps the area, and the length and direction of the longer side.
RotatedBox rotated_in_picture(RotatedBox box, const LetterboxTransform& transform) {
  const ToPicture back(transform, /*clips=*/false);
  const double across = gain_of(transform.picture.width, transform.resized.width);
  const double down = gain_of(transform.picture.height, transform.resized.height);
  const Point centre{back.x(box.centre.x), back.y(box.centre.y)};
  // A letterbox's gains differ only by its rounding.
  if (std::abs(across / down - 1) < 0.01)
    return {centre, box.width * across, box.height * down, box.angle};

  const bool is_tall = box.height > box.width;
  const double cos = exact::cos(box.angle);
  const double sin = exact::sin(box.angle);
  const Point before = is_tall ? Point{-sin, cos} : Point{cos, sin};
  const Point after{before.x * across, before.y * down};
  const double growth = std::sqrt(after.x * after.x + after.y * after.y);
  const double turn = exact::atan((before.x * after.y - before.y * after.x) /
                                  (before.x * after.x + before.y * after.y));
  (is_tall ? box.height : box.width) *= growth;
  (is_tall ? box.width : box.height) *= across * down / growth;
  return {centre, box.width, box.height, box.angle + turn};
}

/// 3 if each point has a score, or else 2. Scores stay from 0 to 1 in every row, as no place does.
std::int64_t fields_per_point(const BoxTable& table, std::int64_t first) {
  const std::int64_t count = table.fields - first;
  const auto has_scores = [&] {
    for (std::int64_t field = first + 2; field < table.fields; field += 3) {
      for (std::int64_t row = 0; row < table.boxes; ++row) {
        if (std::abs(table.at(row, field) - 0.5F) > 0.5F + score_rounding) return false;
      }
    }
    return true;
  };
  if (count % 3 == 0 && (count % 2 != 0 || has_scores())) return 3;
  if (count % 2 != 0) fail_layout(fmt::format("{} fields are no key points of 2 or 3 each", count));
  return 2;
}

void add_keypoints(const BoxTable& table, std::span<const SelectedBox> selected, std::int64_t first,
                   const ToPicture& back, std::span<Prediction> predictions) {
  const std::int64_t step = fields_per_point(table, first);
  for (std::size_t index = 0; index < selected.size(); ++index) {
    const std::int64_t row = selected[index].candidate.row;
    for (std::int64_t field = first; field < table.fields; field += step) {
      const float score = step == 3 ? table.at(row, field + 2) : 1;
      expect_score(score);
      if (std::isunordered(table.at(row, field), table.at(row, field + 1))) fail_nan();
      predictions[index].keypoints.push_back({back.x(table.at(row, field)),
                                              back.y(table.at(row, field + 1)),
                                              std::clamp(score, 0.0F, 1.0F)});
    }
  }
}

void add_masks(const BoxTable& table, std::span<const SelectedBox> selected, std::int64_t first,
               const HeadInput& input, TaskResult& result) {
  const auto position = find_prototypes(shapes_of(input.outputs), input.transform.input);
  TACHY_ASSERT(position);
  MaskDecoder decoder(input.outputs[*position], input.transform);
  std::vector<float> coefficients(static_cast<std::size_t>(table.fields - first));
  std::vector<Prediction> found = std::exchange(result.predictions, {});
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (std::int64_t field = first; field < table.fields; ++field) {
      coefficients[field - first] = table.at(selected[index].candidate.row, field);
    }
    const bool is_coarse = input.limits.masks == MaskResolution::prototypes;
    Mask mask = is_coarse ? decoder.coarse_mask(coefficients, selected[index].box)
                          : decoder.mask(coefficients, found[index].box.value_or(Box{}));
    if (!is_coarse && mask.edges.empty()) continue;
    result.predictions.push_back(std::move(found[index]));
    result.masks.push_back(std::move(mask));
  }
}

}  // namespace

TaskResult predict_objects(const BoxTable& table, BoxCandidates candidates, const BoxOfRow& box_at,
                           const HeadInput& input, std::int64_t first_further) {
  const std::vector<SelectedBox> selected =
      select_boxes(table, std::move(candidates), box_at, input);
  const ToPicture back(input.transform, input.limits.clips);
  const std::optional<ModelTask> task = input.settings.task;
  TaskResult result;
  result.predictions.reserve(selected.size());
  for (const auto& [candidate, box] : selected) {
    Prediction& found =
        result.predictions.emplace_back(Prediction{.class_id = candidate.class_id,
                                                   .score = std::min(candidate.score, 1.0F),
                                                   .box = back.box(box)});
    if (task != ModelTask::obb) continue;
    const RotatedBox turned = rotated_in_picture(
        rotated(box, table.at(candidate.row, table.fields - 1)), input.transform);
    if (!std::isfinite(turned.angle)) fail_nan();
    found.box = unrotated(turned);
    found.angle = static_cast<float>(turned.angle);
  }
  if (selected.empty()) return result;
  if (task == ModelTask::pose)
    add_keypoints(table, selected, first_further, back, result.predictions);
  if (task == ModelTask::segment && input.limits.masks != MaskResolution::none) {
    add_masks(table, selected, first_further, input, result);
  }
  return result;
}

TaskResult predict_rows(const BoxTable& table, const HeadInput& input) {
  BoxCandidates candidates = by_class_numbers(table, input.format.classes, input.limits);
  expect_pixels(table);
  const LetterboxTransform& transform = input.transform;
  const auto gain = [&](std::int64_t side) {
    return transform.stated_side == 0 ? 1
                                      : static_cast<float>(gain_of(side, transform.stated_side));
  };
  const auto box_at = [&, x = gain(transform.input.width),
                       y = gain(transform.input.height)](std::int64_t row) {
    const Box box = table.corner_box(row);
    return Box{box.left * x, box.top * y, box.right * x, box.bottom * y};
  };
  return predict_objects(table, std::move(candidates), box_at, input);
}

}  // namespace tachy
