// A sample's predictions as text. Each form comes in pieces, so that it streams.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "datasets/data_source.hpp"
#include "tasks/postprocess.hpp"

namespace tachy {

/// A heading, then a line for each class or box.
std::string format_predictions(const Sample& sample, const TaskResult& found);

/// A line for each object, as in a YOLO data set's labels: its class, and then its box, outline,
/// corners, or box and key points, in shares of the picture. A classifier's are a score and a name.
std::string format_yolo_text(Extent size, const TaskResult& found, bool with_scores);

/// One JSON document with an entry for each picture or frame.
class PredictionsDocument {
 public:
  /// Each returns the text to print next.
  std::string add(const Sample& sample, const TaskResult& found);
  std::string add_failure(std::string_view path, std::string_view message);
  [[nodiscard]] std::string finish(std::span<const std::string> warnings) const;

 private:
  std::string lead_in();

  bool is_open_ = false;
};

}  // namespace tachy
