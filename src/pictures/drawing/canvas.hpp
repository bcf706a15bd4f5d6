// Anti-aliased shapes on a copy of a picture. What falls outside it is left out.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "pictures/geometry.hpp"
#include "pictures/mask.hpp"
#include "pictures/pixels.hpp"

namespace tachy {

using Rgb = std::array<std::uint8_t, 3>;

struct Rectangle {
  std::int64_t left;
  std::int64_t top;
  std::int64_t width;
  std::int64_t height;
};

class Canvas {
 public:
  static constexpr int opaque = 255;

  explicit Canvas(const Picture& picture) : pixels_(Pixels::rgb_copy_of(picture)) {}

  [[nodiscard]] std::int64_t width() const { return pixels_.width(); }
  [[nodiscard]] std::int64_t height() const { return pixels_.height(); }

  void fill(const Rectangle& area, Rgb colour, int opacity = opaque);

  /// With round ends, so that a line from a point to itself is a disc.
  void line(Point from, Point to, double thickness, Rgb colour);

  /// A translucent area with a solid border.
  void shade(const Mask& mask, std::int64_t border, Rgb colour);

  Picture finish() && { return std::move(pixels_).finish(); }

 private:
  Pixels pixels_;
};

}  // namespace tachy
