#include "pictures/drawing/drawing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "pictures/drawing/canvas.hpp"
#include "pictures/drawing/lettering.hpp"

namespace tachy {
namespace {

/// Light colours, for black text. Steps of 137 degrees keep neighbouring classes apart. They come
/// round to one hue every 21 classes, and those differ in paleness.
Rgb colour_for(std::int64_t class_id) {
  const std::int64_t hue = (class_id % 360 + 360) * 137 % 360;
  const std::int64_t least =
      std::array{70, 130, 90, 170}.at(static_cast<std::size_t>(class_id) % 4);
  const auto channel = [&](std::int64_t peak) {
    const std::int64_t distance = std::abs((hue - peak + 540) % 360 - 180);
    return static_cast<std::uint8_t>(std::clamp<std::int64_t>(420 - distance * 11 / 4, least, 255));
  };
  return {channel(120), channel(0), channel(240)};
}

/// COCO's 17 points are the nose, and then the left and right eye, ear, shoulder, elbow, wrist,
/// hip, knee and ankle.
constexpr std::size_t human_points = 17;
constexpr auto human_limbs = std::to_array<std::array<std::size_t, 2>>({{0, 1},
                                                                        {0, 2},
                                                                        {1, 3},
                                                                        {2, 4},
                                                                        {3, 5},
                                                                        {4, 6},
                                                                        {5, 6},
                                                                        {5, 7},
                                                                        {6, 8},
                                                                        {7, 9},
                                                                        {8, 10},
                                                                        {5, 11},
                                                                        {6, 12},
                                                                        {11, 12},
                                                                        {11, 13},
                                                                        {12, 14},
                                                                        {13, 15},
                                                                        {14, 16}});

/// Orange on the left, blue on the right, and pale across.
Rgb colour_of_limb(std::size_t from, std::size_t to) {
  if (from != 0 && from % 2 != to % 2) return {235, 235, 235};
  return to % 2 == 1 ? Rgb{255, 160, 50} : Rgb{70, 180, 255};
}

bool overlap(const Rectangle& a, const Rectangle& b) {
  return a.left < b.left + b.width && b.left < a.left + a.width && a.top < b.top + b.height &&
         b.top < a.top + a.height;
}

class Drawing {
 public:
  explicit Drawing(const Picture& picture)
      : canvas_(picture),
        stroke_(std::max<std::int64_t>(1, (picture.width() + picture.height() + 400) / 700)) {}

  void add_mask(const Mask& mask, Rgb colour) { canvas_.shade(mask, (stroke_ + 1) / 2, colour); }

  void add_box(const Box& box, std::optional<float> angle, Rgb colour) {
    if (angle) {
      const std::array<Point, 4> corners = corners_of(rotated(box, *angle));
      for (Point from = corners.back(); const Point to : corners) {
        canvas_.line(std::exchange(from, to), to, static_cast<double>(stroke_), colour);
      }
      return;
    }
    const auto [left, top, width, height] = rectangle_of(box);
    canvas_.fill({left, top, width, stroke_}, colour);
    canvas_.fill({left, top + height - stroke_, width, stroke_}, colour);
    canvas_.fill({left, top, stroke_, height}, colour);
    canvas_.fill({left + width - stroke_, top, stroke_, height}, colour);
  }

  void add_skeleton(std::span<const Keypoint> points, Rgb colour) {
    const auto is_seen = [](const Keypoint& point) { return point.score >= 0.5F; };
    const auto place = [](const Keypoint& point) { return Point{point.x, point.y}; };
    const auto stroke = static_cast<double>(stroke_);
    for (const auto [from, to] : human_limbs) {
      if (points.size() != human_points || !is_seen(points[from]) || !is_seen(points[to])) continue;
      canvas_.line(place(points[from]), place(points[to]), stroke + 1, colour_of_limb(from, to));
    }
    for (const Keypoint& point : points) {
      if (!is_seen(point)) continue;
      canvas_.line(place(point), place(point), 2 * stroke + 5, {30, 30, 30});
      canvas_.line(place(point), place(point), 2 * stroke + 3, colour);
    }
  }

  /// It takes the first free place at its box, or in a column of labels if it has none. Without
  /// room, it is left out.
  void add_label(const Prediction& prediction, Captions captions) {
    const std::string score =
        captions == Captions::names ? "" : fmt::format(" {:.2f}", prediction.score);
    const std::int64_t height = 8 + 5 * stroke_;
    Lettering text(prediction.name + score, height);
    if (!text.is_whole())
      text = Lettering(fmt::format("#{}{}", prediction.class_id, score), height);
    const std::int64_t margin = 1 + stroke_;
    for (Rectangle place : places_for(prediction, text.width() + 2 * margin, height)) {
      place.left = std::max<std::int64_t>(0, std::min(place.left, canvas_.width() - place.width));
      const bool fits = place.top == 0 || (place.top > 0 && place.top + height <= canvas_.height());
      const auto covers = [&](const Rectangle& other) { return overlap(place, other); };
      if (!fits || std::ranges::any_of(labels_, covers)) continue;
      labels_.push_back(place);
      canvas_.fill(place, colour_for(prediction.class_id));
      text.write(canvas_, place.left + margin, place.top);
      return;
    }
  }

  Picture finish() && { return std::move(canvas_).finish(); }

 private:
  [[nodiscard]] Rectangle rectangle_of(const Box& box) const {
    const auto nearest = [](float place, std::int64_t side) -> std::int64_t {
      return place > 0 ? std::lround(std::min(place, static_cast<float>(side))) : 0;
    };
    const std::int64_t left = nearest(box.left, canvas_.width());
    const std::int64_t top = nearest(box.top, canvas_.height());
    return {left, top, nearest(box.right, canvas_.width()) - left,
            nearest(box.bottom, canvas_.height()) - top};
  }

  /// Where a label would touch its box, the most usual first.
  [[nodiscard]] std::vector<Rectangle> places_for(const Prediction& prediction, std::int64_t width,
                                                  std::int64_t height) const {
    std::vector<Rectangle> places;
    const auto add_around = [&](const Rectangle& box) {
      const std::int64_t bottom = box.top + box.height;
      for (const std::int64_t top : {box.top - height, box.top, bottom, bottom - height}) {
        places.push_back({box.left, top, width, height});
        places.push_back({box.left + box.width - width, top, width, height});
      }
    };
    Rectangle column{0, 0, 0, canvas_.height()};
    if (prediction.box && prediction.angle) {
      std::array<Point, 4> corners = corners_of(rotated(*prediction.box, *prediction.angle));
      if (!std::isfinite(corners[0].y + corners[2].y)) return {};
      std::ranges::stable_sort(corners, {}, &Point::y);
      for (const auto [x, y] : corners) add_around(rectangle_of(unrotated({{x, y}})));
      return places;
    }
    if (prediction.box) add_around(column = rectangle_of(*prediction.box));
    for (std::int64_t down = 0; down == 0 || down + height <= column.height; down += height) {
      places.push_back({column.left, column.top + down, width, height});
    }
    return places;
  }

  Canvas canvas_;
  std::int64_t stroke_;  ///< It grows with the picture, and the labels with it.
  std::vector<Rectangle> labels_;
};

}  // namespace

Picture draw(const Picture& picture, std::span<const Prediction> predictions,
             std::span<const Mask> masks, Captions captions) {
  Drawing drawing(picture);
  // The best come last, so that they lie on top, and choose their labels' places first.
  for (std::size_t index = masks.size(); index-- > 0;) {
    drawing.add_mask(masks[index], colour_for(predictions[index].class_id));
  }
  for (std::size_t index = predictions.size(); index-- > 0;) {
    const Prediction& each = predictions[index];
    if (each.box) drawing.add_box(*each.box, each.angle, colour_for(each.class_id));
    drawing.add_skeleton(each.keypoints, colour_for(each.class_id));
  }
  for (const Prediction& each : predictions) drawing.add_label(each, captions);
  return std::move(drawing).finish();
}

Picture draw(const Picture& picture, std::span<const Prediction> predictions) {
  const TensorType wanted{DataType::boolean, {picture.height(), picture.width()}};
  std::vector<Mask> masks(predictions.size(), {{picture.height(), picture.width()}});
  for (std::size_t index = 0; index < masks.size(); ++index) {
    const Tensor& mask = predictions[index].mask;
    if (mask && type_of(mask) != wanted) {
      fail_invalid("expected a mask of the picture's size, {}, found {}", format_type(wanted),
                   format_type(type_of(mask)));
    }
    if (mask) masks[index] = mask_of(mask);
  }
  return draw(picture, predictions, masks);
}

}  // namespace tachy
