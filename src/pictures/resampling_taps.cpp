#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.hpp"
#include "pictures/resampler.hpp"

namespace tachy {
namespace {

/// The sources of one output.
struct Footprint {
  std::int64_t first = 0;
  std::vector<double> weights;
};

double tent(double distance) { return std::max(0.0, 1 - distance); }

/// Keys's cubic, with a = -0.5.
double keys_cubic(double distance) {
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  if (distance < 2) return (((distance - 5) * distance + 8) * distance - 4) * -0.5;
  return 0;
}

/// The sources from `first` up to `end` that exist, with `weight` scaled to sum to one.
template <class Weight>
Footprint normalized(std::int64_t first, std::int64_t end, std::int64_t size,
                     const Weight& weight) {
  Footprint footprint{std::clamp<std::int64_t>(first, 0, size - 1)};
  for (std::int64_t index = footprint.first; index < std::min(end, size); ++index) {
    footprint.weights.push_back(weight(static_cast<double>(index)));
  }
  const double sum = std::accumulate(footprint.weights.begin(), footprint.weights.end(), 0.0);
  for (double& each : footprint.weights) each /= sum;
  return footprint;
}

/// In shrinking, the kernel widens by the same ratio, which is what antialiases.
Footprint filtered(double (*kernel)(double), double radius, double centre, double ratio,
                   std::int64_t size) {
  const double widening = std::max(ratio, 1.0);
  return normalized(
      std::lround(centre - radius * widening), std::lround(centre + radius * widening), size,
      [&](double index) { return kernel(std::abs((index - centre + 0.5) * (1 / widening))); });
}

Footprint covered(double begin, double end, std::int64_t size) {
  return normalized(
      static_cast<std::int64_t>(begin), static_cast<std::int64_t>(std::ceil(end)), size,
      [&](double index) { return std::min(index + 1, end) - std::max(index, begin); });
}

/// OpenCV holds the fraction in a float.
Footprint blended(double whole, float fraction, std::int64_t size) {
  const auto first = static_cast<std::int64_t>(whole);
  if (first < 0 || first >= size - 1) return {std::clamp<std::int64_t>(first, 0, size - 1), {1}};
  return {first, {1 - fraction, fraction}};
}

Footprint footprint_of(const AxisResize& axis, std::int64_t output, Interpolation interpolation,
                       bool shrinks) {
  const double ratio = static_cast<double>(axis.source) / static_cast<double>(axis.resized);
  const auto position = static_cast<double>(output);
  const double centre = (position + 0.5) * ratio;
  switch (interpolation) {
    case Interpolation::bilinear:
      return filtered(tent, 1, centre, ratio, axis.source);
    case Interpolation::bicubic:
      return filtered(keys_cubic, 2, centre, ratio, axis.source);
    case Interpolation::nearest:
      return blended(std::floor(centre), 0, axis.source);
    case Interpolation::opencv_linear: {
      const auto place = static_cast<float>(centre - 0.5);
      const float fraction = place - std::floor(place);
      // Beyond the first and last row, it still blends two, and rounds each term down.
      if (axis.is_vertical) return {std::lround(std::floor(place)), {1 - fraction, fraction}};
      return blended(std::floor(place), fraction, axis.source);
    }
    case Interpolation::opencv_area:
      break;
  }
  if (shrinks) return covered(position * ratio, (position + 1) * ratio, axis.source);
  const double whole = std::floor(position * ratio);
  const auto beyond = static_cast<float>(position + 1 - (whole + 1) / ratio);
  return blended(whole, beyond <= 0 ? 0 : beyond - std::floor(beyond), axis.source);
}

}  // namespace

ResamplingTaps resampling_taps(const AxisResize& axis, Interpolation interpolation, bool shrinks) {
  const double unit = 1 << weight_bits(interpolation);
  const auto outputs = static_cast<std::size_t>(axis.count);
  ResamplingTaps taps;
  for (std::size_t output = 0; output < outputs; ++output) {
    Footprint footprint =
        footprint_of(axis, axis.start + static_cast<std::int64_t>(output), interpolation, shrinks);
    std::vector<double>& weights = footprint.weights;
    for (double& weight : weights) {
      weight = interpolation == Interpolation::opencv_linear ? std::nearbyint(weight * unit)
                                                             : std::round(weight * unit);
    }
    // Without their zeros, more footprints fit in one pair of taps.
    while (weights.size() > 1 && weights.back() == 0) weights.pop_back();
    for (; weights.size() > 1 && weights.front() == 0; ++footprint.first) {
      weights.erase(weights.begin());
    }

    taps.first.push_back(static_cast<std::int32_t>(footprint.first));
    taps.count = std::max(taps.count, round_up(std::ssize(weights), 2));
    taps.weights.resize(static_cast<std::size_t>(taps.count) * outputs);
    for (std::size_t tap = 0; tap < weights.size(); ++tap) {
      taps.weights[tap * outputs + output] = static_cast<std::int32_t>(weights[tap]);
    }
  }
  return taps;
}

}  // namespace tachy
