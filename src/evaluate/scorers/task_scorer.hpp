// What the scorers of classes, objects and pixels have in common.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "datasets/labels.hpp"
#include "evaluate/accuracy.hpp"

namespace tachy {

/// A sample and its outputs. A scorer may read them more than once: to score, and to draw.
struct ScoredSample {
  /// By default, in the picture's own pixels.
  [[nodiscard]] TaskResult predict(
      const PredictionLimits& limits,
      const std::optional<LetterboxTransform>& transform = std::nullopt) const;

  const Sample& sample;
  std::vector<Tensor> outputs;
  const Postprocessing& settings;
  const std::vector<std::string>& names;
};

/// What it refers to outlives the scorer.
struct ScoringContext {
  const DataListing& listing;
  ModelClasses classes;
  const ScoringOptions& options;
  std::vector<std::string>& notes;
};

class TaskScorer {
 public:
  TaskScorer() = default;
  TaskScorer(const TaskScorer&) = delete;
  TaskScorer& operator=(const TaskScorer&) = delete;
  virtual ~TaskScorer() = default;

  virtual void add(const ScoredSample& scored) = 0;
  virtual Accuracy finish() = 0;
};

// Each opens the labels.
std::unique_ptr<TaskScorer> make_class_scorer(const ScoringContext& context);
std::unique_ptr<TaskScorer> make_object_scorer(const ScoringContext& context);
std::unique_ptr<TaskScorer> make_pixel_scorer(const ScoringContext& context);

inline double percent_of(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace tachy
