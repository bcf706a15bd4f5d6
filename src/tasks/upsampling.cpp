#include "tasks/upsampling.hpp"

#include <algorithm>
#include <cmath>

namespace tachy {
namespace {

struct MapAxis {
  std::int64_t cells;
  std::int64_t input;
  std::int64_t corner;  ///< Of the resized picture, in the input.
  std::int64_t resized;
  std::int64_t picture;

  [[nodiscard]] bool is_cut_between_cells(std::int64_t factor) const {
    return corner * cells * factor % input == 0 && resized * cells * factor % input == 0;
  }
};

/// The least by which the map must be enlarged; 1 if nothing up to the input's size will do.
std::int64_t enlargement(const MapAxis& y, const MapAxis& x) {
  for (std::int64_t factor = 1; factor * y.cells <= y.input; ++factor) {
    if (y.is_cut_between_cells(factor) && x.is_cut_between_cells(factor)) return factor;
  }
  return 1;
}

AxisUpsampling upsampling_along(const MapAxis& axis, std::int64_t factor) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  // In cells of the enlarged map.
  const double length = real(axis.cells * factor);
  const double from = real(axis.corner) * length / real(axis.input);
  const double kept = real(axis.resized) * length / real(axis.input);
  const double lowest = std::max(from, 0.0);
  const double highest = std::max(lowest, std::min(from + kept, length) - 1);
  const auto in_map = [&](double place) {
    return std::clamp((place + 0.5) / real(factor) - 0.5, 0.0, real(axis.cells - 1));
  };

  AxisUpsampling result;
  result.pixels.reserve(static_cast<std::size_t>(axis.picture));
  for (std::int64_t pixel = 0; pixel < axis.picture; ++pixel) {
    const double centre = from + (real(pixel) + 0.5) * kept / real(axis.picture);
    result.begin += centre < 0 ? 1 : 0;
    result.end += centre < length ? 1 : 0;
    const double place = std::clamp(centre - 0.5, lowest, highest);
    const double before = std::floor(place);
    AxisUpsampling::Pixel& taps = result.pixels.emplace_back(
        AxisUpsampling::Pixel{static_cast<std::int64_t>(in_map(before)), {}});
    for (const double neighbour : {before, before + 1}) {
      const double share = 1 - std::abs(place - neighbour);
      for (std::int64_t tap = 0; tap < AxisUpsampling::taps; ++tap) {
        const double nearness = 1 - std::abs(in_map(neighbour) - real(taps.first + tap));
        taps.weights.at(tap) += static_cast<float>(share * std::max(nearness, 0.0));
      }
    }
  }
  return result;
}

}  // namespace

Upsampling::Upsampling(Extent map, const LetterboxTransform& transform) {
  const MapAxis y{map.height, transform.input.height, transform.top, transform.resized.height,
                  transform.picture.height};
  const MapAxis x{map.width, transform.input.width, transform.left, transform.resized.width,
                  transform.picture.width};
  const std::int64_t factor = enlargement(y, x);
  rows = upsampling_along(y, factor);
  columns = upsampling_along(x, factor);
}

}  // namespace tachy
