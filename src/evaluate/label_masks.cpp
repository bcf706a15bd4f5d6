#include "evaluate/label_masks.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "datasets/coco_masks.hpp"

namespace tachy {
namespace {

struct WholePoint {
  std::int64_t x;
  std::int64_t y;
};

/// Ultralytics spreads a thousand points over an outline, and cuts off their fractions.
std::vector<WholePoint> points_in_input(std::span<const Point> outline,
                                        const LetterboxTransform& transform) {
  constexpr std::int64_t thousand = 1000;
  const std::int64_t sides = std::ssize(outline);
  std::vector<double> places(static_cast<std::size_t>(sides));
  std::iota(places.begin(), places.end(), 0);
  const std::int64_t added = thousand - sides - 1;
  for (std::int64_t index = 1; index < added - 1; ++index) {
    places.push_back(static_cast<double>(index * sides) / static_cast<double>(added - 1));
  }
  std::ranges::sort(places);
  const auto in_input = [](double place, std::int64_t picture, std::int64_t resized,
                           std::int64_t corner) {
    const auto share =
        static_cast<float>(std::clamp(place / static_cast<double>(picture), -1.0, 2.0));
    return static_cast<std::int64_t>(share * static_cast<float>(resized) +
                                     static_cast<float>(corner));
  };
  std::vector<WholePoint> points(places.size());
  std::ranges::transform(places, points.begin(), [&](double place) {
    const auto side = static_cast<std::size_t>(place);
    const Point from = outline[side];
    const Point to = outline[(side + 1) % outline.size()];
    const double share = place - std::floor(place);
    return WholePoint{in_input(std::lerp(from.x, to.x, share), transform.picture.width,
                               transform.resized.width, transform.left),
                      in_input(std::lerp(from.y, to.y, share), transform.picture.height,
                               transform.resized.height, transform.top)};
  });
  return points;
}

/// OpenCV's `fillPoly`: the inside by the even-odd rule, and the pixels on the sides as well.
Mask fill_with_sides(std::span<const WholePoint> points, Extent size) {
  std::vector<std::int32_t> crossings;
  std::vector<std::int64_t> border;
  for (std::size_t index = 0; index < points.size(); ++index) {
    const WholePoint from = points[index];
    const WholePoint to = points[(index + 1) % points.size()];
    const std::int64_t steps = std::max(std::abs(to.x - from.x), std::abs(to.y - from.y));
    WholePoint last = from;
    for (std::int64_t step = 0; step <= steps; ++step) {
      const auto along = [&](std::int64_t start, std::int64_t end) {
        return start + std::llround(static_cast<double>((end - start) * step) /
                                    static_cast<double>(std::max<std::int64_t>(steps, 1)));
      };
      const WholePoint next{along(from.x, to.x), along(from.y, to.y)};
      if (next.x >= 0 && next.x < size.width && next.y >= 0 && next.y < size.height)
        border.push_back(next.y * size.width + next.x);
      const WholePoint upper = last.y < next.y ? last : next;
      if (last.y != next.y && upper.y >= 0 && upper.y < size.height) {
        crossings.push_back(static_cast<std::int32_t>(
            upper.y * size.width + std::clamp<std::int64_t>(upper.x, 0, size.width)));
      }
      last = next;
    }
  }
  std::ranges::sort(border);
  border.erase(std::ranges::unique(border).begin(), border.end());
  Mask sides{size};
  for (const std::int64_t at : border) sides.add_run(0, at, at + 1);
  return united(sides, mask_of_edges(size, std::move(crossings)));
}

/// Shrinking by an even factor, OpenCV's `resize` takes the mean of the four pixels in the middle
/// of a cell, and rounds a half up.
Mask shrunk_to(Extent cells, const Mask& mask) {
  const Tensor tensor = tensor_of(mask);
  const std::span<const bool> pixels = tensor.values<bool>();
  const auto middle = [](std::int64_t cell, std::int64_t count, std::int64_t side) {
    return std::pair(((2 * cell + 1) * side - count) / (2 * count),
                     (2 * cell + 1) * side / (2 * count));
  };
  Mask result{cells};
  for (std::int64_t y = 0; y < cells.height; ++y) {
    const auto [top, bottom] = middle(y, cells.height, mask.size.height);
    for (std::int64_t x = 0; x < cells.width; ++x) {
      const auto [left, right] = middle(x, cells.width, mask.size.width);
      int count = 0;
      for (const std::int64_t row : {top * mask.size.width, bottom * mask.size.width}) {
        count += (pixels[row + left] ? 1 : 0) + (pixels[row + right] ? 1 : 0);
      }
      if (count >= 2) result.add_run(y, x, x + 1);
    }
  }
  return result;
}

}  // namespace

Mask mask_in_picture(const LabelledObject& object, Extent size) {
  Mask mask = object.mask_by_columns ? transposed(*object.mask_by_columns) : Mask{size};
  if (mask.size != size) {
    fail_invalid(
        "the upright picture is {} wide and {} high, but a mask of it is {} wide and {} high",
        size.width, size.height, mask.size.width, mask.size.height);
  }
  for (const std::vector<Point>& outline : object.outlines)
    mask = united(mask, fill_as_coco(outline, size));
  return mask;
}

std::vector<Mask> masks_in_prototypes(std::span<const LabelledObject> objects,
                                      const LetterboxTransform& transform, Extent cells) {
  std::vector<Mask> masks;
  masks.reserve(objects.size());
  for (const LabelledObject& object : objects) {
    std::vector<std::vector<Point>> outlines = object.outlines;
    if (object.mask_by_columns) outlines = {outline_of(mask_in_picture(object, transform.picture))};
    Mask mask{transform.input};
    for (const std::vector<Point>& outline : outlines) {
      if (!outline.empty())
        mask = united(mask, fill_with_sides(points_in_input(outline, transform), transform.input));
    }
    masks.push_back(shrunk_to(cells, mask));
  }
  std::vector<std::size_t> by_area(masks.size());
  std::iota(by_area.begin(), by_area.end(), 0);
  std::ranges::stable_sort(by_area, {}, [&](std::size_t index) { return area_of(masks[index]); });
  Mask taken{cells};
  for (const std::size_t index : by_area) {
    masks[index] = without(masks[index], taken);
    taken = united(taken, masks[index]);
  }
  return masks;
}

}  // namespace tachy
