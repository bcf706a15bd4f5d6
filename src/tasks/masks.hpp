// An object's mask is where a weighted sum of the model's prototypes is above 0, inside its box.
//
// The sum is taken only under the box, and at the prototypes' resolution. Its few rows are then
// widened to the picture's pixels, so that each row of the mask is a blend of three of them, which
// runs in vectors. The cost follows the box's area, however ragged the mask is.
#pragma once

#include <span>
#include <vector>

#include "pictures/mask.hpp"
#include "tasks/upsampling.hpp"

namespace tachy {

class MaskDecoder {
 public:
  /// `prototypes` is 1 x coefficients x height x width.
  MaskDecoder(const Tensor& prototypes, const LetterboxTransform& transform);

  /// The box and the mask are in the picture's pixels.
  Mask mask(std::span<const float> coefficients, const Box& box);

  /// The box is in the input's pixels, and the mask has the prototypes' size.
  Mask coarse_mask(std::span<const float> coefficients, const Box& box);

 private:
  struct Range {
    std::int64_t begin;
    std::int64_t end;

    [[nodiscard]] std::int64_t size() const { return end - begin; }
  };

  Mask decode(std::span<const float> coefficients, const Box& box);

  /// Those pixels within `limits` whose top left corner is in the box.
  static Range pixels_between(float from, float to, Range limits);

  /// Into `sums_`. Cells beyond the prototypes repeat the last.
  void sum_prototypes(std::span<const float> coefficients, Range rows, Range columns);

  Tensor prototypes_;
  Extent cells_;
  LetterboxTransform transform_;
  Upsampling upsampling_;
  std::vector<float> sums_;
  std::vector<float> widened_;
  std::vector<std::uint8_t> row_;
};

}  // namespace tachy
