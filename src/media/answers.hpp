// From a model's outputs to what it says about a picture.
#pragma once

#include <span>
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

/// The outputs of one sample of a batch.
std::vector<Tensor> outputs_of_sample(std::span<const Tensor> outputs, std::int64_t slot,
                                      std::int64_t batch_size);

/// Throws, with what to set, if the task is `none`.
void expect_answers(const Answers& answers);

}  // namespace tachy
