#include "pictures/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/exact_math.hpp"

namespace tachy {
namespace {

RotatedBox box_at_angle(std::span<const Point> points, double angle) {
  const double cos = exact::cos(angle);
  const double sin = exact::sin(angle);
  constexpr double far = std::numeric_limits<double>::infinity();
  Point least{far, far};
  Point most{-far, -far};
  for (const auto [x, y] : points) {
    const Point turned{x * cos + y * sin, y * cos - x * sin};
    least = {std::min(least.x, turned.x), std::min(least.y, turned.y)};
    most = {std::max(most.x, turned.x), std::max(most.y, turned.y)};
  }
  const Point middle{(least.x + most.x) / 2, (least.y + most.y) / 2};
  return {{middle.x * cos - middle.y * sin, middle.x * sin + middle.y * cos},
          most.x - least.x,
          most.y - least.y,
          angle};
}

}  // namespace

RotatedBox rotated(const Box& box, double angle) {
  return {{(double{box.left} + box.right) / 2, (double{box.top} + box.bottom) / 2},
          double{box.right} - box.left,
          double{box.bottom} - box.top,
          angle};
}

Box unrotated(const RotatedBox& box) {
  const auto [x, y] = box.centre;
  return {static_cast<float>(x - box.width / 2), static_cast<float>(y - box.height / 2),
          static_cast<float>(x + box.width / 2), static_cast<float>(y + box.height / 2)};
}

std::array<Point, 4> corners_of(const RotatedBox& box) {
  const double cos = exact::cos(box.angle);
  const double sin = exact::sin(box.angle);
  const auto corner = [&](double across, double down) {
    const double x = across * box.width / 2;
    const double y = down * box.height / 2;
    return Point{box.centre.x + x * cos - y * sin, box.centre.y + x * sin + y * cos};
  };
  return {corner(-1, -1), corner(1, -1), corner(1, 1), corner(-1, 1)};
}

RotatedBox rotated_box_around(std::span<const Point> points) {
  // The smallest box has a side along an edge of the convex hull, and so along some pair.
  RotatedBox best = box_at_angle(points, 0);
  for (std::size_t first = 0; first < points.size(); ++first) {
    for (const auto [x, y] : points.first(first)) {
      if (x == points[first].x) continue;
      const RotatedBox box =
          box_at_angle(points, exact::atan((y - points[first].y) / (x - points[first].x)));
      if (box.width * box.height < best.width * best.height) best = box;
    }
  }
  return best;
}

BoxGaussian::BoxGaussian(const RotatedBox& box) : mean(box.centre) {
  const double along = box.width * box.width / 12;
  const double across = box.height * box.height / 12;
  const double cos = exact::cos(box.angle);
  const double sin = exact::sin(box.angle);
  xx = along * cos * cos + across * sin * sin;
  yy = along * sin * sin + across * cos * cos;
  xy = (along - across) * cos * sin;
}

double probabilistic_iou(const BoxGaussian& a, const BoxGaussian& b) {
  const auto determinant = [](double xx, double yy, double xy) {
    return std::max(xx * yy - xy * xy, 0.0);
  };
  const double xx = a.xx + b.xx;
  const double yy = a.yy + b.yy;
  const double xy = a.xy + b.xy;
  const double joint = determinant(xx, yy, xy);
  const double x = a.mean.x - b.mean.x;
  const double y = a.mean.y - b.mean.y;
  const double apart = xx * y * y + yy * x * x - 2 * xy * x * y;
  // Most pairs are far apart, where the result is under 1e-7.
  if (joint == 0 || apart > 64 * joint) return 0;
  const double own = std::sqrt(determinant(a.xx, a.yy, a.xy) * determinant(b.xx, b.yy, b.xy));
  const double bhattacharyya = std::sqrt(4 * own / joint) * exact::exp(-apart / joint / 4);
  return 1 - std::sqrt(std::max(1 - bhattacharyya, 0.0));
}

}  // namespace tachy
