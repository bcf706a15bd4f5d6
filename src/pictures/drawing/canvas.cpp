#include "pictures/drawing/canvas.hpp"

#include <algorithm>
#include <cmath>

namespace tachy {

void Canvas::fill(const Rectangle& area, Rgb colour, int opacity) {
  const std::int64_t left = std::max<std::int64_t>(area.left, 0);
  const std::int64_t right = std::min(area.left + area.width, width());
  const std::int64_t bottom = std::min(area.top + area.height, height());
  for (std::int64_t y = std::max<std::int64_t>(area.top, 0); y < bottom && left < right; ++y) {
    std::uint8_t* byte = pixels_.at(left, y);
    for (std::int64_t x = left; x < right; ++x) {
      for (const int value : colour) {
        *byte = static_cast<std::uint8_t>((value * opacity + *byte * (opaque - opacity)) / opaque);
        ++byte;
      }
    }
  }
}

void Canvas::line(Point from, Point to, double thickness, Rgb colour) {
  const Point along{to.x - from.x, to.y - from.y};
  const double squared_length = along.x * along.x + along.y * along.y;
  if (!std::isfinite(squared_length)) return;
  const double reach = (thickness + 1) / 2;
  const auto pixels_near = [&](double a, double b, std::int64_t side) {
    const auto inside = [&](double place) {
      return static_cast<std::int64_t>(std::clamp(place, 0.0, static_cast<double>(side)));
    };
    return std::pair(inside(std::min(a, b) - reach), inside(std::max(a, b) + reach + 1));
  };
  const auto [top, bottom] = pixels_near(from.y, to.y, height());
  for (std::int64_t y = top; y < bottom; ++y) {
    const double down = static_cast<double>(y) + 0.5 - from.y;
    const auto x_at = [&](double offset, double if_level) {
      if (along.y == 0) return if_level;
      return from.x + along.x * std::clamp((down + offset) / along.y, 0.0, 1.0);
    };
    const auto [left, right] = pixels_near(x_at(-reach, from.x), x_at(reach, to.x), width());
    for (std::int64_t x = left; x < right; ++x) {
      const double across = static_cast<double>(x) + 0.5 - from.x;
      const double product = across * along.x + down * along.y;
      const double share = squared_length > 0 ? std::clamp(product / squared_length, 0.0, 1.0) : 0;
      const Point off{across - share * along.x, down - share * along.y};
      const double coverage =
          std::clamp(reach - std::sqrt(off.x * off.x + off.y * off.y), 0.0, 1.0);
      fill({x, y, 1, 1}, colour, static_cast<int>(coverage * opaque));
    }
  }
}

void Canvas::shade(const Mask& mask, std::int64_t border, Rgb colour) {
  constexpr int translucent = 105;
  mask.for_each_run([&](std::int64_t y, std::int64_t begin, std::int64_t end) {
    fill({begin, y, end - begin, 1}, colour, translucent);
    for (const std::int64_t x : {begin, end}) fill({x - border / 2, y, border, 1}, colour);
  });
  vertical_changes(mask).for_each_run([&](std::int64_t y, std::int64_t begin, std::int64_t end) {
    fill({begin, y - border / 2, end - begin, border}, colour);
  });
}

}  // namespace tachy
