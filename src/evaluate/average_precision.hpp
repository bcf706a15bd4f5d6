// Mean average precision, for any measure of how alike a prediction and a labelled object are.
//
// Both protocols match each prediction, best first, to the most similar object of its class that is
// still free. They differ in how they sum the precision-recall curve, and in that COCO's takes only
// so many predictions of a class from each picture.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <vector>

#include "evaluate/protocol.hpp"
#include "tachy/picture.hpp"

namespace tachy {

inline constexpr int recall_points = 101;

/// All from 0 to 1.
struct ClassPrecision {
  std::int64_t class_id = 0;
  std::int64_t objects = 0;
  double at_50 = 0;     ///< At a similarity of 0.5.
  double at_50_95 = 0;  ///< The mean over 0.5, 0.55, ... 0.95.
  /// At 0.5, and at the confidence where the classes' mean F1 is best.
  double precision = 0;
  double recall = 0;
  std::array<double, recall_points> curve{};  ///< The precision by recall, at 0.5.
};

struct GroundTruth {
  std::int64_t class_id = 0;
  bool is_ignored = false;  ///< What matches it counts neither for nor against.
  bool is_crowd = false;    ///< It may match any number of predictions.
};

/// By the positions of a prediction and an object; from 0 to 1.
using Similarity = std::function<double(std::size_t prediction, std::size_t object)>;

/// It keeps 8 bytes for each prediction, since all of them are ranked at the end.
class AveragePrecision {
 public:
  /// `most_per_picture` counts the predictions of one class, and only in COCO's protocol.
  explicit AveragePrecision(Protocol protocol = Protocol::coco, int most_per_picture = 100)
      : protocol_(protocol),
        most_per_picture_(protocol == Protocol::coco ? most_per_picture
                                                     : std::numeric_limits<int>::max()) {}

  /// `predictions` are one picture's, best first.
  void add(std::span<const GroundTruth> truths, std::span<const Prediction> predictions,
           const Similarity& similarity);

  /// The classes that have objects, in order.
  [[nodiscard]] std::vector<ClassPrecision> by_class() const;

  /// One prediction. `hits` and `ignored` have a bit for each threshold.
  struct Match {
    float score;
    std::uint16_t hits;
    std::uint16_t ignored;
  };

 private:
  struct ClassRecord {
    std::int64_t objects = 0;
    std::deque<Match> matches;
  };

  Protocol protocol_;
  int most_per_picture_;
  std::map<std::int64_t, ClassRecord> classes_;
};

}  // namespace tachy
