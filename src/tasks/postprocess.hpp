// Runs a model's post-processing. head.hpp has the design.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pictures/mask_tensors.hpp"
#include "tasks/head.hpp"

namespace tachy {

/// Which output holds the predictions, and with which head. Shapes only choose among the layouts
/// that the settings leave. Throws if those name a task that no output suits. `input` is the
/// picture's tensor. Without a task, it is what the shapes resemble: enough to compare two runs,
/// but not to predict.
OutputFormat output_format(const Postprocessing& settings, std::span<const Shape> outputs,
                           Extent input);

/// What to tell a user who must name the head: those that the shapes allow, with their fields.
std::string hint_on_heads(Postprocessing settings, std::span<const Shape> outputs, Extent input);

/// `outputs` are one sample's. Class scores become probabilities. Throws on results that cannot be.
TaskResult postprocess(const Postprocessing& settings, std::span<const Tensor> outputs,
                       const LetterboxTransform& transform, const PredictionLimits& limits);

/// For a run on tensors: an entry for each sample, if the outputs start with the batch that the
/// first input starts with and hold predictions; else a single one.
std::vector<TaskResult> postprocess_batch(const Postprocessing& settings,
                                          std::span<const Shape> inputs,
                                          std::span<const Tensor> outputs,
                                          const LetterboxTransform& transform,
                                          const PredictionLimits& limits);

/// The predictions as users get them, each with its mask as a tensor.
std::vector<Prediction> with_masks(const TaskResult& result, MaskTensors& tensors);

/// The outputs of one sample of a batch.
std::vector<Tensor> outputs_of_sample(std::span<const Tensor> outputs, std::int64_t slot,
                                      std::int64_t batch_size);

inline constexpr std::string_view no_task_hint =
    "nothing says what the outputs are; set the option 'task' to classify if they are the scores "
    "of classes, to detect if they are boxes, or to semantic if they give each pixel a class";

/// Whether something has said what the outputs are, so that their predictions are fit for a user.
bool has_task(const Postprocessing& settings);

/// Throws, with what to set, unless it has.
void expect_task(const Postprocessing& settings);

}  // namespace tachy
