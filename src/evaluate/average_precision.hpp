// COCO's mean average precision, computed as pycocotools does for all areas and 100 detections.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tachy/picture.hpp"

namespace tachy {

/// A box as COCO writes it. In its terms and in doubles, an overlap that lies exactly on a
/// threshold falls on the same side as in pycocotools.
struct Region {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
};

inline Region region_of(const Box& box) {
  return {box.left, box.top, double{box.right} - box.left, double{box.bottom} - box.top};
}

struct LabelledBox {
  std::int64_t class_id = 0;
  Region box;
  bool is_crowd = false;  ///< What is found inside it counts neither for nor against.
};

struct ClassPrecision {
  std::int64_t class_id = 0;
  std::int64_t objects = 0;
  double at_50 = 0;     ///< At an IoU of 0.5, from 0 to 1.
  double at_50_95 = 0;  ///< The mean over 0.5, 0.55, ... 0.95.
};

/// It keeps 8 bytes for each detection, since all of them are ranked at the end.
class AveragePrecision {
 public:
  /// `predictions` are one picture's boxes, best first.
  void add(std::span<const LabelledBox> truths, std::span<const Prediction> predictions);

  /// The classes that have objects, in order.
  [[nodiscard]] std::vector<ClassPrecision> by_class() const;

 private:
  /// A bit for each threshold of IoU.
  struct Verdict {
    float score;
    std::uint16_t hits;
    std::uint16_t ignored;
  };

  struct ClassRecord {
    std::int64_t objects = 0;
    std::deque<Verdict> verdicts;
  };

  static double precision_at(std::span<const Verdict> ranked, std::int64_t objects, int threshold);

  std::map<std::int64_t, ClassRecord> classes_;
};

}  // namespace tachy
