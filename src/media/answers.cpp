#include "media/answers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/exact_math.hpp"
#include "media/class_names.hpp"
#include "media/tensor_feeds.hpp"
#include "ops/elements.hpp"

namespace tachy {
namespace {

bool is_distribution(std::span<const double> scores) {
  constexpr double slack = 0.02;  // Halves and 8-bit outputs sum only roughly to one.
  return std::ranges::min(scores) >= 0 &&
         std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) <= slack;
}

void take_softmax(std::span<double> scores) {
  const double highest = std::ranges::max(scores);
  for (double& score : scores) score = score == highest ? 1 : exact::exp(score - highest);
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= sum;
}

/// From the score of the second.
std::vector<double> scores_of_two(double score, bool is_logit) {
  if (!is_logit && score >= 0 && score <= 1) return {1 - score, score};
  std::vector<double> scores{0, score};
  take_softmax(scores);  // which is the sigmoid
  return scores;
}

std::vector<Prediction> best_classes(const Tensor& output, bool gives_logit, std::int64_t top) {
  std::vector<double> scores = ops::load_all<double>(output);
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) {
    fail_invalid("the model's scores are NaN");
  }
  if (scores.size() == 1) scores = scores_of_two(scores.front(), gives_logit);
  std::vector<std::int64_t> ranking(scores.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  const auto end = ranking.begin() + std::min(top, std::ssize(ranking));
  std::ranges::partial_sort(ranking, end, {},
                            [&](std::int64_t id) { return std::pair(-scores[id], id); });
  ranking.erase(end, ranking.end());

  if (!is_distribution(scores)) take_softmax(scores);
  std::vector<Prediction> predictions(ranking.size());
  std::ranges::transform(ranking, predictions.begin(), [&](std::int64_t id) {
    return Prediction{.class_id = id, .score = static_cast<float>(scores[id])};
  });
  return predictions;
}

Tensor as_floats(const Tensor& tensor) {
  if (tensor.type() == DataType::float32) return tensor;
  Tensor floats(DataType::float32, tensor.shape());
  ops::transform_elements<double>(tensor, floats, std::identity());
  return floats;
}

}  // namespace

Answers read_answers(const AnswerSettings& settings, std::span<const Tensor> outputs,
                     const Framing& framing, const AnswerLimits& limits) {
  const std::vector<Shape> shapes = shapes_of(outputs);
  Answers answers{output_format(settings, shapes, framing.input)};
  if (answers.format.task == ModelTask::none) return answers;

  const Tensor& output = outputs[answers.format.output];
  if (output.shape().size() > 1 && output.shape().front() != 1) {
    if (!settings.task) return {};
    fail_invalid("expected the answer for one picture, found {}", format_shape(output.shape()));
  }
  answers.predictions = answers.format.task == ModelTask::classify
                            ? best_classes(output, settings.gives_logit, limits.top)
                            : detect_boxes(as_floats(output), answers.format, framing, limits);
  for (Prediction& prediction : answers.predictions) {
    prediction.name = name_of_class(settings.class_names, prediction.class_id);
  }
  return answers;
}

std::vector<Answers> read_batch_answers(const AnswerSettings& settings,
                                        std::span<const Shape> inputs,
                                        std::span<const Tensor> outputs, const Framing& framing,
                                        const AnswerLimits& limits) {
  const std::int64_t size = inputs.empty() || inputs[0].size() < 2 ? 1 : inputs[0].front();
  const auto is_batched = [&](const Tensor& output) {
    return !output.shape().empty() && output.shape().front() == size;
  };
  if (size <= 1 || !std::ranges::all_of(outputs, is_batched)) {
    return {read_answers(settings, outputs, framing, limits)};
  }
  std::vector<Answers> answers;
  for (std::int64_t slot = 0; slot < size; ++slot) {
    answers.push_back(
        read_answers(settings, outputs_of_sample(outputs, slot, size), framing, limits));
    if (answers.back().format.task == ModelTask::none) break;
  }
  return answers;
}

std::vector<Tensor> outputs_of_sample(std::span<const Tensor> outputs, std::int64_t slot,
                                      std::int64_t batch_size) {
  std::vector<Tensor> parts(outputs.size());
  std::ranges::transform(outputs, parts.begin(),
                         [&](const Tensor& output) { return sample_of(output, slot, batch_size); });
  return parts;
}

void expect_answers(const Answers& answers) {
  if (answers.format.task == ModelTask::none) fail_invalid("{}", no_answers_advice);
}

}  // namespace tachy
