#include "tasks/detections.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/error.hpp"

namespace tachy {
namespace {

void expect_scores(const float* first, std::int64_t count) {
  const std::span scores(first, static_cast<std::size_t>(count));
  int sound = 1;  // No branch, so that the loop runs in vectors.
  for (const float score : scores) {
    sound &=
        static_cast<int>(score >= -score_rounding) & static_cast<int>(score <= 1 + score_rounding);
  }
  if (sound == 0) std::ranges::for_each(scores, expect_score);
}

void expect_class(float id, std::int64_t named) {
  constexpr float most_classes = 1 << 24;
  if (std::isnan(id)) fail_nan();
  if (id < -score_rounding || id >= most_classes ||
      std::abs(id - std::round(id)) > score_rounding) {
    fail_layout(fmt::format("the number of a class is {}", id));
  }
  if (named != 0 && std::lround(id) >= named) {
    fail_invalid("there are {} names, but the model gives class {}", named, std::lround(id));
  }
}

std::int64_t best_class(const BoxTable& table, std::int64_t row, std::int64_t first_score,
                        std::int64_t classes) {
  std::int64_t best = 0;
  float highest = table.at(row, first_score);
  for (std::int64_t id = 1; id < classes; ++id) {
    if (const float score = table.at(row, first_score + id); score > highest) {
      highest = score;
      best = id;
    }
  }
  return best;
}

template <class Score>
void add_other_classes(std::int64_t classes, float least, const Score& score_of,
                       BoxCandidates& candidates) {
  for (const BoxCandidate& best : BoxCandidates(candidates)) {
    for (std::int64_t id = 0; id < classes; ++id) {
      const float score = score_of(best.row, id);
      if (id != best.class_id && score > least) candidates.push_back({score, best.row, id});
    }
  }
}

float area_of(const Box& box) { return (box.right - box.left) * (box.bottom - box.top); }

bool is_inside_out(const Box& box) { return box.left > box.right || box.top > box.bottom; }

/// A detector may give a stray box, but most of those that it is sure of are boxes in its input.
void expect_sound_boxes(std::span<const BoxCandidate> candidates, const BoxOfRow& box_at,
                        Extent input) {
  std::int64_t balance = 0;
  for (const BoxCandidate& candidate : candidates) {
    if (candidate.score <= PredictionLimits().confidence) break;
    const Box box = box_at(candidate.row);
    const bool is_outside = input != Extent{} && (box.right < 0 || box.bottom < 0 ||
                                                  box.left > static_cast<float>(input.width) ||
                                                  box.top > static_cast<float>(input.height));
    balance += is_inside_out(box) || is_outside ? -1 : 1;
  }
  if (balance < 0) fail_layout("most boxes are inside out, or outside the input");
}

/// Ultralytics' "fast NMS" for rotated boxes, in which even a dropped box drops those below it.
class RotatedSuppression {
 public:
  /// Boxes come best first.
  bool drops(std::int64_t class_id, const RotatedBox& box, float iou) {
    if (!std::isfinite(box.angle)) fail_nan();
    const BoxGaussian next(box);
    std::vector<BoxGaussian>& better = seen_[class_id];
    const bool is_hidden = std::ranges::any_of(
        better, [&](const BoxGaussian& other) { return probabilistic_iou(other, next) > iou; });
    better.push_back(next);
    return is_hidden;
  }

 private:
  std::map<std::int64_t, std::vector<BoxGaussian>> seen_;
};

void rank_candidates(BoxCandidates& candidates, const PredictionLimits& limits) {
  std::erase_if(candidates, [&](const BoxCandidate& each) { return !limits.wants(each.class_id); });
  if (const std::int64_t most = limits.most_candidates.value_or(std::ssize(candidates));
      most < std::ssize(candidates)) {
    const auto rank = [](const BoxCandidate& each) {
      return std::tuple(-each.score, each.row, each.class_id);
    };
    std::ranges::nth_element(candidates, candidates.begin() + most, {}, rank);
    candidates.resize(static_cast<std::size_t>(most));
    std::ranges::sort(candidates, {}, rank);
  } else {
    std::ranges::stable_sort(candidates, std::greater(), &BoxCandidate::score);
  }
}

}  // namespace

BoxCandidates by_class_scores(const BoxTable& table, std::int64_t classes,
                              const PredictionLimits& limits) {
  const float least = limits.confidence;
  if (table.boxes_last) {
    expect_scores(table.values + 4 * table.boxes, classes * table.boxes);
  } else {
    for (std::int64_t row = 0; row < table.boxes; ++row) {
      expect_scores(table.values + row * table.fields + 4, classes);
    }
  }
  // A class at a time, which reads a YOLOv8's output in order and in vectors.
  std::vector<float> highest(static_cast<std::size_t>(table.boxes), least);
  for (std::int64_t id = 0; id < classes; ++id) {
    for (std::int64_t row = 0; row < table.boxes; ++row) {
      highest[row] = std::max(highest[row], table.at(row, 4 + id));
    }
  }
  BoxCandidates candidates;
  for (std::int64_t row = 0; row < table.boxes; ++row) {
    if (highest[row] > least)
      candidates.push_back({highest[row], row, best_class(table, row, 4, classes)});
  }
  const auto score_of = [&](std::int64_t row, std::int64_t id) { return table.at(row, 4 + id); };
  if (limits.every_class) add_other_classes(classes, least, score_of, candidates);
  return candidates;
}

BoxCandidates by_objectness(const BoxTable& table, std::int64_t classes,
                            const PredictionLimits& limits) {
  TACHY_ASSERT(!table.boxes_last);
  const float least = limits.confidence;
  const auto score_of = [&](std::int64_t row, std::int64_t id) {
    return table.at(row, 4) * table.at(row, 5 + id);
  };
  BoxCandidates candidates;
  for (std::int64_t row = 0; row < table.boxes; ++row) {
    // Objectness bounds the score, so nearly every row costs one comparison.
    expect_score(table.at(row, 4));
    if (table.at(row, 4) <= least) continue;
    expect_scores(table.values + row * table.fields + 5, classes);
    const std::int64_t id = best_class(table, row, 5, classes);
    if (const float score = score_of(row, id); score > least)
      candidates.push_back({score, row, id});
  }
  if (limits.every_class) add_other_classes(classes, least, score_of, candidates);
  return candidates;
}

BoxCandidates by_class_numbers(const BoxTable& table, std::int64_t classes,
                               const PredictionLimits& limits) {
  BoxCandidates candidates;
  for (std::int64_t row = 0; row < table.boxes; ++row) {
    const float score = table.at(row, 4);
    const float id = table.at(row, 5);
    if (id == -1) continue;  // An NMS fills its unused rows so.
    expect_score(score);
    expect_class(id, classes);
    if (score > limits.confidence) candidates.push_back({score, row, std::lround(id)});
  }
  return candidates;
}

float box_iou(const Box& a, const Box& b) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (width <= 0 || height <= 0) return 0;
  return width * height / (area_of(a) + area_of(b) - width * height);
}

std::vector<SelectedBox> select_boxes(const BoxTable& table, BoxCandidates candidates,
                                      const BoxOfRow& box_at, const HeadInput& input) {
  rank_candidates(candidates, input.limits);
  expect_sound_boxes(candidates, box_at, input.transform.input);

  // An upright candidate meets only the boxes that were kept, so `most_boxes` bounds the work.
  std::vector<SelectedBox> kept;
  RotatedSuppression rotated_boxes;
  const auto is_suppressed = [&](const BoxCandidate& candidate, const Box& box) {
    if (input.settings.task == ModelTask::obb) {
      const float angle = table.at(candidate.row, table.fields - 1);
      return rotated_boxes.drops(candidate.class_id, rotated(box, angle), input.limits.iou);
    }
    return std::ranges::any_of(kept, [&](const SelectedBox& better) {
      return better.candidate.class_id == candidate.class_id &&
             box_iou(better.box, box) > input.limits.iou;
    });
  };
  const bool suppresses = needs_nms(input.format.head);
  for (const BoxCandidate& candidate : candidates) {
    if (std::ssize(kept) == input.limits.most_boxes) break;
    const Box box = box_at(candidate.row);
    if (!std::isfinite(area_of(box))) fail_invalid("one of the model's boxes is infinite");
    if (is_inside_out(box) || (suppresses && is_suppressed(candidate, box))) continue;
    kept.push_back({candidate, box});
  }
  return kept;
}

}  // namespace tachy
