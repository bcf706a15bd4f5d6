// Adds up a comparison, one pair of observations at a time, whatever they come from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evaluate/comparison.hpp"
#include "evaluate/comparison_side.hpp"
#include "tasks/postprocess.hpp"

namespace tachy {

class Tally {
 public:
  /// `output_name` stands for `settings.output`, since each side has its own order.
  Tally(Postprocessing settings, std::optional<std::string> output_name, PredictionLimits limits);

  /// Before the outputs are aligned.
  void note_unpaired(const NamedTensors& reference, const NamedTensors& actual);

  /// The outputs of both are aligned, and so are their inner tensors.
  void add(const Observation& reference, const Observation& actual);

  /// `graph` names the layers; it is null if neither side is a model.
  Comparison finish(const Graph* graph) &&;

 private:
  /// Whether it is new.
  bool note(const std::string& text);

  void check_inputs(const std::vector<Shape>& reference, const std::vector<Shape>& actual);

  /// From the outputs that `other` has too. Without predictions if they make no sense, which is
  /// then a disagreement.
  [[nodiscard]] std::vector<TaskResult> predictions_of(const Observation& seen,
                                                       const Observation& other) const;

  void add_predictions(const TaskResult& reference, const TaskResult& actual);

  Postprocessing settings_;
  std::optional<std::string> output_name_;
  PredictionLimits limits_;
  Comparison result_;
  std::string other_shapes_;
  std::string other_inputs_;
};

}  // namespace tachy
