#include "evaluate/similarity.hpp"

#include <algorithm>
#include <limits>

#include "base/exact_math.hpp"

namespace tachy {

double box_similarity(const Box& found, const LabelledObject& truth) {
  const Region ours = region_of(found);
  const Region& box = truth.box;
  const double width =
      std::min(ours.left + ours.width, box.left + box.width) - std::max(ours.left, box.left);
  const double height =
      std::min(ours.top + ours.height, box.top + box.height) - std::max(ours.top, box.top);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  const double area = ours.width * ours.height;
  return shared / (truth.is_crowd ? area : area + box.width * box.height - shared);
}

double mask_similarity(const Mask& found, const Mask& truth, bool is_crowd) {
  const std::int64_t shared = shared_area(found, truth);
  if (shared == 0) return 0;
  return static_cast<double>(shared) /
         static_cast<double>(area_of(found) + (is_crowd ? 0 : area_of(truth) - shared));
}

double keypoint_similarity(std::span<const Keypoint> found, const LabelledObject& truth,
                           std::span<const double> sigmas) {
  // Where only the box is known, this is the share of it that a person fills on average.
  constexpr double usual_filling = 0.53;
  const auto [left, top, width, height] = truth.box;
  const double area =
      truth.area.value_or(usual_filling * width * height) + std::numeric_limits<double>::epsilon();
  const bool has_none =
      std::ranges::count(truth.keypoints, 0.0F, &Keypoint::score) == std::ssize(found);
  double sum = 0;
  double count = 0;
  for (std::size_t index = 0; index < found.size(); ++index) {
    const Point ours{found[index].x, found[index].y};
    Point wanted{truth.keypoints[index].x, truth.keypoints[index].y};
    if (has_none) {
      // Any place will do that is within the box, grown by its own size on each side.
      wanted = {std::min(std::max(ours.x, left - width), left + 2 * width),
                std::min(std::max(ours.y, top - height), top + 2 * height)};
    } else if (truth.keypoints[index].score == 0) {
      continue;
    }
    const double squared =
        (ours.x - wanted.x) * (ours.x - wanted.x) + (ours.y - wanted.y) * (ours.y - wanted.y);
    sum += exact::exp(-squared / (8 * sigmas[index] * sigmas[index] * area));
    ++count;
  }
  return sum / count;
}

std::vector<double> usual_sigmas(std::size_t points) {
  std::vector<double> sigmas{0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072,
                             0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089};
  if (points != sigmas.size()) sigmas.assign(points, 1 / static_cast<double>(points));
  return sigmas;
}

}  // namespace tachy
