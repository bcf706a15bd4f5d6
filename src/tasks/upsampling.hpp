// Bilinear interpolation from a model's coarse map of its input to the pixels of the picture.
//
// Where the padding is no whole number of the map's cells, Ultralytics first enlarges the map until
// it is, then cuts the padding off, and resizes the rest. The two interpolations together weigh at
// most three cells along an axis, so they are done as one, and no enlarged map is ever made.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "pictures/preprocessing.hpp"

namespace tachy {

struct AxisUpsampling {
  static constexpr std::int64_t taps = 3;

  struct Pixel {
    std::int64_t first;               ///< Cell. It never falls from one pixel to the next.
    std::array<float, taps> weights;  ///< A cell beyond the map has none.

    [[nodiscard]] float weigh(float a, float b, float c) const {
      return weights[0] * a + weights[1] * b + weights[2] * c;
    }
  };

  std::vector<Pixel> pixels;
  std::int64_t begin = 0;  ///< The pixels that lie in the input; a crop leaves some out.
  std::int64_t end = 0;
};

struct Upsampling {
  /// `map` covers the whole input.
  Upsampling(Extent map, const LetterboxTransform& transform);

  AxisUpsampling rows;
  AxisUpsampling columns;
};

}  // namespace tachy
