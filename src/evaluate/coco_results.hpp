// Predictions in COCO's format for results, which pycocotools' `loadRes` reads.
#pragma once

#include <filesystem>

#include "base/file.hpp"
#include "datasets/labels.hpp"
#include "tasks/head.hpp"

namespace tachy {

class CocoResults {
 public:
  explicit CocoResults(const std::filesystem::path& path) : file_(path) { file_.write("["); }

  void add(const std::filesystem::path& picture, const TaskResult& found,
           const ObjectLabels& labels);

  /// The file appears only now.
  void commit();

 private:
  AtomicFile file_;
  bool has_entries_ = false;
};

}  // namespace tachy
