// A row with a score for each class: logits, or probabilities. A lone score is that of the second
// of two classes.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "base/exact_math.hpp"
#include "base/shape.hpp"
#include "ops/elements.hpp"
#include "tasks/head.hpp"

namespace tachy {
namespace {

std::optional<OutputFormat> match_classifier(const HeadQuery& query) {
  const Postprocessing& settings = query.settings;
  const Shape& shape = query.shape();
  if (shape.empty()) return std::nullopt;
  const auto sample = std::span(shape).subspan(shape.size() == 1 ? 0 : 1);
  const std::int64_t scores = element_count(sample);
  const bool may_be_lone = settings.task || settings.class_names.size() == 2;
  if (scores < (may_be_lone ? 1 : 2) || std::ranges::count(sample, scores) == 0) {
    return std::nullopt;
  }
  const std::int64_t classes = std::max<std::int64_t>(scores, 2);
  return OutputFormat{.task = ModelTask::classify,
                      .classes = classes,
                      .is_multi_label = settings.is_multi_label && scores > 1};
}

bool is_distribution(std::span<const double> scores) {
  constexpr double slack = 0.02;  // FP16 and 8-bit outputs sum only roughly to one.
  return std::ranges::min(scores) >= 0 &&
         std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) <= slack;
}

void take_softmax(std::span<double> scores) {
  const double highest = std::ranges::max(scores);
  for (double& score : scores) score = exact::exp(score - highest);
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= sum;
}

double sigmoid(double logit) { return 1 / (1 + exact::exp(-logit)); }

std::vector<double> probabilities_of(std::vector<double> scores, const Postprocessing& settings) {
  const auto is_probability = [](double score) { return score >= 0 && score <= 1; };
  if (settings.gives_probability) {
    for (double& score : scores) {
      expect_score(static_cast<float>(score));
      score = std::clamp(score, 0.0, 1.0);
    }
  } else if (settings.is_multi_label || scores.size() == 1) {
    if (settings.gives_logit || !std::ranges::all_of(scores, is_probability)) {
      std::ranges::transform(scores, scores.begin(), sigmoid);
    }
  } else if (settings.gives_logit || !is_distribution(scores)) {
    take_softmax(scores);
  }
  if (scores.size() == 1) return {1 - scores.front(), scores.front()};
  return scores;
}

TaskResult best_classes(const HeadInput& input) {
  const std::vector<double> given = ops::load_all<double>(input.outputs[input.format.output]);
  if (std::ranges::any_of(given, [](double score) { return std::isnan(score); })) fail_nan();
  // Minus infinity is a logit that masks its class.
  if (std::isinf(std::ranges::max(given))) fail_invalid("the model's scores are infinite");
  const std::vector<double> scores = probabilities_of(given, input.settings);
  // Logits tell apart what has been rounded to one probability.
  const std::vector<double>& order = given.size() == scores.size() ? given : scores;
  std::vector<std::int64_t> ranking(scores.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::erase_if(ranking, [&](std::int64_t id) { return !input.limits.wants(id); });
  const auto end = ranking.begin() + std::min(input.limits.top, std::ssize(ranking));
  std::ranges::partial_sort(ranking, end, {},
                            [&](std::int64_t id) { return std::pair(-order[id], id); });
  ranking.erase(end, ranking.end());

  std::vector<Prediction> predictions(ranking.size());
  std::ranges::transform(ranking, predictions.begin(), [&](std::int64_t id) {
    return Prediction{.class_id = id, .score = static_cast<float>(scores[id])};
  });
  return {.predictions = std::move(predictions)};
}

}  // namespace

constexpr HeadReader classifier_head{.match = match_classifier, .predict = best_classes};

}  // namespace tachy
