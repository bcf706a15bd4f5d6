#include "tasks/postprocess.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "tasks/class_names.hpp"

namespace tachy {
namespace {

const HeadReader& reader_of(const OutputFormat& format) {
  if (format.task == ModelTask::detect) return reader_of(format.head);
  return format.task == ModelTask::classify ? classifier_head : semantic_head;
}

}  // namespace

TaskResult postprocess(const Postprocessing& settings, std::span<const Tensor> outputs,
                       const LetterboxTransform& transform, const PredictionLimits& limits) {
  const std::vector<Shape> shapes = shapes_of(outputs);
  const OutputFormat format = output_format(settings, shapes, transform.input);
  if (format.task == ModelTask::none) return {};

  // A detector's list of rows need not have an axis for the batch.
  const Shape& shape = shapes[format.output];
  if (shape.size() > (format.task == ModelTask::detect ? 2 : 1) && shape.front() != 1) {
    if (!settings.task) return {};
    fail_invalid("expected the output for one picture, found {}", format_shape(shape));
  }
  if (format.classes != 0 && !limits.classes.empty() && limits.classes.back() >= format.classes) {
    fail_invalid("'classes': the model has {} classes, so none is number {}", format.classes,
                 limits.classes.back());
  }
  TaskResult result = reader_of(format).predict({settings, outputs, format, transform, limits});
  result.format = format;
  result.task = settings.task.value_or(format.task);
  for (Prediction& prediction : result.predictions) {
    prediction.name = name_of_class(settings.class_names, prediction.class_id);
  }
  return result;
}

std::vector<TaskResult> postprocess_batch(const Postprocessing& settings,
                                          std::span<const Shape> inputs,
                                          std::span<const Tensor> outputs,
                                          const LetterboxTransform& transform,
                                          const PredictionLimits& limits) {
  const std::int64_t size = inputs.empty() || inputs[0].size() < 2 ? 1 : inputs[0].front();
  const auto is_batched = [&](const Tensor& output) {
    return !output.shape().empty() && output.shape().front() == size;
  };
  if (size <= 1 || !std::ranges::all_of(outputs, is_batched)) {
    return {postprocess(settings, outputs, transform, limits)};
  }
  std::vector<TaskResult> results;
  for (std::int64_t slot = 0; slot < size; ++slot) {
    results.push_back(
        postprocess(settings, outputs_of_sample(outputs, slot, size), transform, limits));
    if (results.back().format.task == ModelTask::none) break;
  }
  return results;
}

std::vector<Prediction> with_masks(const TaskResult& result, MaskTensors& tensors) {
  std::vector<Prediction> predictions = result.predictions;
  for (std::size_t index = 0; index < result.masks.size(); ++index) {
    predictions[index].mask = tensors.tensor_of(result.masks[index]);
  }
  return predictions;
}

std::vector<Tensor> outputs_of_sample(std::span<const Tensor> outputs, std::int64_t slot,
                                      std::int64_t batch_size) {
  std::vector<Tensor> parts(outputs.size());
  std::ranges::transform(outputs, parts.begin(),
                         [&](const Tensor& output) { return sample_of(output, slot, batch_size); });
  return parts;
}

bool has_task(const Postprocessing& settings) {
  return settings.task.value_or(ModelTask::none) != ModelTask::none;
}

void expect_task(const Postprocessing& settings) {
  if (!settings.task) fail_invalid("{}", no_task_hint);
  if (!has_task(settings)) fail_invalid("the task is 'none', so the outputs are only tensors");
}

}  // namespace tachy
