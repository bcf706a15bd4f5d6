#include "evaluate/average_precision.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tachy {
namespace {

constexpr int iou_thresholds = 10;
constexpr int confidence_points = 1000;

struct MatchCandidate {
  std::size_t index;
  GroundTruth truth;
  unsigned matched = 0;   ///< A bit for each threshold.
  double similarity = 0;  ///< To the prediction at hand.
};

/// The most similar free object, or else an ignored one. Those come last in `candidates`.
MatchCandidate* best_match(std::span<MatchCandidate> candidates, int threshold) {
  double least = 0.5 + threshold * ((0.95 - 0.5) / (iou_thresholds - 1));
  MatchCandidate* best = nullptr;
  for (MatchCandidate& candidate : candidates) {
    if (candidate.truth.is_ignored && best != nullptr && !best->truth.is_ignored) break;
    const bool is_taken = !candidate.truth.is_crowd && (candidate.matched >> threshold & 1U) != 0;
    if (candidate.similarity < least || is_taken) continue;
    least = candidate.similarity;
    best = &candidate;
  }
  return best;
}

/// After each prediction that counts, in falling order of score.
struct PrecisionCurve {
  PrecisionCurve(std::span<const AveragePrecision::Match> ranked, std::int64_t objects,
                 int threshold) {
    double hits = 0;
    for (const AveragePrecision::Match& outcome : ranked) {
      if ((outcome.ignored >> threshold & 1) != 0) continue;
      hits += outcome.hits >> threshold & 1;
      negated_scores.push_back(-outcome.score);
      recalls.push_back(hits / static_cast<double>(objects));
      precisions.push_back(hits / static_cast<double>(recalls.size()));
    }
  }

  std::vector<double> negated_scores;
  std::vector<double> recalls;
  std::vector<double> precisions;
};

/// NumPy's `interp`. `xs` rise, and `before` is the value ahead of them.
double interpolate(double x, std::span<const double> xs, std::span<const double> ys,
                   double before) {
  const auto next = static_cast<std::size_t>(std::ranges::upper_bound(xs, x) - xs.begin());
  if (next == 0) return before;
  if (next == xs.size()) return ys.back();
  return std::lerp(ys[next - 1], ys[next], (x - xs[next - 1]) / (xs[next] - xs[next - 1]));
}

/// The best precision from each recall on. COCO takes it in steps, and Ultralytics joins them.
std::array<double, recall_points> envelope_of(PrecisionCurve curve, Protocol protocol) {
  auto& [scores, recalls, precisions] = curve;
  for (std::size_t at = precisions.size(); at-- > 1;)
    precisions[at - 1] = std::max(precisions[at - 1], precisions[at]);
  std::array<double, recall_points> envelope{};
  if (recalls.empty()) return envelope;
  if (protocol == Protocol::ultralytics) {
    recalls.insert(recalls.begin(), 0);
    precisions.insert(precisions.begin(), 1);
  }
  recalls.push_back(recalls.back());
  precisions.push_back(0);
  for (int point = 0; point < recall_points; ++point) {
    const double recall = point * 0.01;
    const auto reached = std::ranges::lower_bound(recalls, recall);
    if (protocol == Protocol::ultralytics) {
      envelope.at(point) = interpolate(recall, recalls, precisions, 1);
    } else if (reached != recalls.end()) {
      envelope.at(point) = precisions[reached - recalls.begin()];
    }
  }
  return envelope;
}

/// COCO takes the mean, and Ultralytics the trapezoidal rule.
double area_under(const std::array<double, recall_points>& envelope, Protocol protocol) {
  const double sum = std::accumulate(envelope.begin(), envelope.end(), 0.0);
  if (protocol == Protocol::coco) return sum / recall_points;
  return (sum - (envelope.front() + envelope.back()) / 2) / (recall_points - 1);
}

struct OperatingPoint {
  double precision = 0;
  double recall = 0;
};

/// At confidences from 0 to 1.
using OperatingPoints = std::array<OperatingPoint, confidence_points>;

OperatingPoints operating_points_of(const PrecisionCurve& curve) {
  OperatingPoints points{};
  for (int point = 0; point < confidence_points && !curve.recalls.empty(); ++point) {
    const double negated = -point / (confidence_points - 1.0);
    points.at(point) = {interpolate(negated, curve.negated_scores, curve.precisions, 1),
                        interpolate(negated, curve.negated_scores, curve.recalls, 0)};
  }
  return points;
}

/// As in Ultralytics, F1 is first smoothed over a tenth of the range.
int point_of_best_f1(std::span<const OperatingPoints> classes) {
  std::array<double, confidence_points> f1{};
  for (const OperatingPoints& points : classes) {
    for (int point = 0; const auto [precision, recall] : points) {
      f1.at(point++) += recall > 0 ? precision * recall / (precision + recall) : 0;
    }
  }
  constexpr int reach = confidence_points / 20;
  std::array<double, confidence_points> smoothed{};
  for (int point = 0; point < confidence_points; ++point) {
    for (int near = point - reach; near <= point + reach; ++near) {
      smoothed.at(point) += f1.at(std::clamp(near, 0, confidence_points - 1));
    }
  }
  return static_cast<int>(std::ranges::max_element(smoothed) - smoothed.begin());
}

}  // namespace

void AveragePrecision::add(std::span<const GroundTruth> truths,
                           std::span<const Prediction> predictions, const Similarity& similarity) {
  std::map<std::int64_t, std::vector<MatchCandidate>> candidates;
  for (const bool ignored : {false, true}) {
    for (std::size_t index = 0; index < truths.size(); ++index) {
      const GroundTruth& truth = truths[index];
      if (truth.is_ignored != ignored) continue;
      candidates[truth.class_id].push_back({index, truth});
      if (!ignored) ++classes_[truth.class_id].objects;
    }
  }

  std::map<std::int64_t, int> counts;
  for (std::size_t index = 0; index < predictions.size(); ++index) {
    const Prediction& found = predictions[index];
    if (++counts[found.class_id] > most_per_picture_) continue;
    std::vector<MatchCandidate>& objects = candidates[found.class_id];
    for (MatchCandidate& object : objects) object.similarity = similarity(index, object.index);
    Match outcome{found.score, 0, 0};
    for (int threshold = 0; threshold < iou_thresholds; ++threshold) {
      MatchCandidate* const match = best_match(objects, threshold);
      if (match == nullptr) continue;
      match->matched |= 1U << threshold;
      (match->truth.is_ignored ? outcome.ignored : outcome.hits) |= 1U << threshold;
    }
    classes_[found.class_id].matches.push_back(outcome);
  }
}

std::vector<ClassPrecision> AveragePrecision::by_class() const {
  std::vector<ClassPrecision> results;
  std::vector<OperatingPoints> points;
  for (const auto& [class_id, record] : classes_) {
    if (record.objects == 0) continue;
    std::vector<Match> ranked(record.matches.begin(), record.matches.end());
    std::ranges::stable_sort(ranked, std::greater(), &Match::score);
    ClassPrecision& result = results.emplace_back(ClassPrecision{class_id, record.objects});
    const PrecisionCurve lenient(ranked, record.objects, 0);
    points.push_back(operating_points_of(lenient));
    result.curve = envelope_of(lenient, protocol_);
    result.at_50 = result.at_50_95 = area_under(result.curve, protocol_);
    for (int threshold = 1; threshold < iou_thresholds; ++threshold) {
      result.at_50_95 +=
          area_under(envelope_of({ranked, record.objects, threshold}, protocol_), protocol_);
    }
    result.at_50_95 /= iou_thresholds;
  }
  const int best = point_of_best_f1(points);
  for (std::size_t index = 0; index < results.size(); ++index) {
    results[index].precision = points[index].at(best).precision;
    results[index].recall = points[index].at(best).recall;
  }
  return results;
}

}  // namespace tachy
