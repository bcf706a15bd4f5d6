// A model's predictions, scored against labels as they stream by. Each kind of task has a scorer in
// scorers/.
//
// This folder measures a model in three ways: against labels (here), against another model or its
// saved outputs (comparison.hpp), and, for the quantizer, against its own float graph
// (error_meter.hpp).
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "datasets/data_source.hpp"
#include "evaluate/protocol.hpp"
#include "evaluate/worst_pictures.hpp"
#include "tasks/postprocess.hpp"

namespace tachy {

/// In percent.
struct Metric {
  std::string key;    ///< "map50_95"
  std::string title;  ///< "mAP50-95"
  double value = 0;
};

/// Those of a task, each at 0. The one that people quote comes first.
std::vector<Metric> metrics_of(ModelTask task);

struct ClassAccuracy {
  std::int64_t class_id = 0;
  std::int64_t count = 0;  ///< In the labels.
  std::vector<Metric> metrics;
  std::vector<double> curve;  ///< A detector's precision at even steps of recall, from 0 to 1.
};

/// In place of a class: an object that was missed, or a prediction where there is none.
inline constexpr std::int64_t background_class = -1;

/// Counts, by the labelled class and the predicted one.
using Confusion = std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>;

struct Accuracy {
  ModelTask task = ModelTask::none;
  std::int64_t samples = 0;
  std::vector<Metric> metrics;
  std::string counted;  ///< What the classes count: "pictures", "objects" or "pixels".
  std::vector<ClassAccuracy> classes;
  Confusion confusion;
  std::vector<WorstPicture> worst;
};

/// COCO has no rules for rotated boxes.
inline Protocol usual_protocol(std::optional<ModelTask> task) {
  return task == ModelTask::obb ? Protocol::ultralytics : Protocol::coco;
}

/// What mAP is measured with: it needs the unlikely boxes too.
PredictionLimits scoring_limits(std::optional<ModelTask> task, Protocol protocol);

struct ScoringOptions {
  Protocol protocol = Protocol::coco;
  PredictionLimits limits;
  /// A folder of labels or a COCO file; by default, labels in their usual place.
  std::optional<std::filesystem::path> labels;
  /// Gets every object, in COCO's format for results.
  std::optional<std::filesystem::path> detections;
};

class TaskScorer;

class Scorer {
 public:
  /// `listing` must outlive it.
  Scorer(Postprocessing settings, const DataListing& listing, ScoringOptions options);
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;
  ~Scorer();

  /// The first batch tells the number of classes, and the labels are opened then.
  void add(const Batch& batch, std::span<const Tensor> outputs);

  [[nodiscard]] const OutputFormat& format() const { return format_; }

  /// The model's names, or else the data set's.
  [[nodiscard]] const std::vector<std::string>& class_names() const { return names_; }

  /// What the user should know of the labels, since the last call.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

  Accuracy finish() &&;

 private:
  Postprocessing settings_;
  std::vector<std::string> names_;
  const DataListing& listing_;
  ScoringOptions options_;
  OutputFormat format_;
  std::vector<std::string> notes_;
  const DataItem* latest_ = nullptr;
  std::unique_ptr<TaskScorer> task_;
};

}  // namespace tachy
