// How far one model's results are from another's, in the terms of their task. Each measure is a
// share of the reference's result, grows in step with small noise, and ignores the order of rows
// that a model selects by their scores.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tachy/picture.hpp"
#include "tachy/tensor.hpp"

namespace tachy {

/// A quotient whose two sides add up over samples.
struct Ratio {
  double part = 0;
  double whole = 0;

  Ratio& operator+=(const Ratio& other) {
    part += other.part;
    whole += other.whole;
    return *this;
  }

  /// 0 without a whole, and infinite in place of a NaN.
  [[nodiscard]] double value() const;
};

/// The probability that moves to other classes (total variation), of 1.
Ratio class_distance(std::span<const float> reference, std::span<const float> actual);

struct Detections {
  std::vector<Prediction> found;       ///< After suppression.
  std::vector<Prediction> candidates;  ///< Before it, in every class, and down to lower scores.
};

/// Each box that one side found is matched with the other side's best candidate of its class, so
/// neither a threshold nor a near tie between boxes or classes makes the measure jump. The box
/// agrees by their IoU times the ratio of their scores, and counts by its own score.
Ratio box_distance(const Detections& reference, const Detections& actual);

/// As much of a tensor as it takes to estimate a distance.
class TensorSketch {
 public:
  /// `is_selection` if data decides which rows the tensor has, and in what order.
  TensorSketch(const Tensor& tensor, bool is_selection, std::int64_t batch);

  /// The squared distance of `actual` from this, of this one's square. Rows of a selection are
  /// matched with the nearest. The worst quarter is left out, since at the cut-off the two sides
  /// rightly select other rows. Integers are labels: their distance is the share that differ.
  [[nodiscard]] Ratio squared_distance(const TensorSketch& actual) const;

  /// A few numbers, or probabilities. Their size in one sample is no yardstick for their error.
  [[nodiscard]] bool may_be_near_zero() const;

 private:
  [[nodiscard]] Ratio squared_share_of_other_labels(const TensorSketch& actual) const;

  bool holds_labels_;
  std::vector<float> values_;
  std::size_t row_length_ = 0;  ///< 0 unless it is a selection.
};

}  // namespace tachy
