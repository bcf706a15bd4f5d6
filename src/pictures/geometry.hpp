// Points and rotated boxes, in pixels from a picture's top left corner. As y points down, a
// positive angle turns clockwise.
#pragma once

#include <array>
#include <span>

#include "tachy/picture.hpp"

namespace tachy {

struct Point {
  double x = 0;
  double y = 0;

  auto operator<=>(const Point&) const = default;
};

struct RotatedBox {
  Point centre;
  double width = 0;
  double height = 0;
  double angle = 0;  ///< In radians.
};

RotatedBox rotated(const Box& box, double angle);

/// The box before it is turned.
Box unrotated(const RotatedBox& box);

/// Clockwise, from the top left corner of the box before it is turned.
std::array<Point, 4> corners_of(const RotatedBox& box);

/// The smallest one around a few points.
RotatedBox rotated_box_around(std::span<const Point> points);

/// The normal distribution that has a box's mean and covariance.
struct BoxGaussian {
  explicit BoxGaussian(const RotatedBox& box);

  Point mean;
  double xx;
  double yy;
  double xy;
};

/// ProbIoU (Murrugarra-Llerena et al., 2021), Ultralytics' overlap of rotated boxes: one minus the
/// Hellinger distance of their Gaussians.
double probabilistic_iou(const BoxGaussian& a, const BoxGaussian& b);

}  // namespace tachy
