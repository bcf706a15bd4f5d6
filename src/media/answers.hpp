// From a model's outputs to what it says about a picture.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "media/detections.hpp"

namespace tachy {

struct Answers {
  OutputFormat format;
  std::vector<Prediction> predictions;  ///< Best first; none if the task is `none`.
};

/// `outputs` are one sample's. Class scores that are no distribution yet go through a softmax.
Answers read_answers(const AnswerSettings& settings, std::span<const Tensor> outputs,
                     const Framing& framing, const AnswerLimits& limits);

/// For a run on tensors: an entry for each sample, if the outputs start with the batch that the
/// first input starts with and hold answers; else a single one.
std::vector<Answers> read_batch_answers(const AnswerSettings& settings,
                                        std::span<const Shape> inputs,
                                        std::span<const Tensor> outputs, const Framing& framing,
                                        const AnswerLimits& limits);

/// The outputs of one sample of a batch.
std::vector<Tensor> outputs_of_sample(std::span<const Tensor> outputs, std::int64_t slot,
                                      std::int64_t batch_size);

inline constexpr std::string_view no_answers_advice =
    "the outputs are not known to be class scores or boxes; if they are, set the option 'task' to "
    "classify or detect";

/// Throws, with what to set, if the task is `none`.
void expect_answers(const Answers& answers);

}  // namespace tachy
