#include "quantize/statistics.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <numeric>

namespace tachy::quantize {
namespace {

constexpr int bin_shift = 18;
constexpr std::int32_t zero_bin = 1 << (31 - bin_shift);

/// Turns a float's bits into an integer of the same order, and back. Integers compare in vectors.
std::int32_t reordered(std::int32_t bits) { return bits ^ ((bits >> 31) & 0x7FFFFFFF); }

float number_of_key(std::int32_t key) { return std::bit_cast<float>(reordered(key)); }

double sum_of_plane(std::span<const float> plane) {
  std::array<float, 8> lanes{};
  std::size_t index = 0;
  for (; index + lanes.size() <= plane.size(); index += lanes.size()) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += plane[index + lane];
  }
  const std::span<const float> rest = plane.subspan(index);
  return std::accumulate(lanes.begin(), lanes.end(), std::accumulate(rest.begin(), rest.end(), 0.));
}

}  // namespace

Distribution::Distribution(bool counts_bins) : bins_(counts_bins ? 2 * zero_bin : 0) {}

void Distribution::add(std::span<const float> values) {
  count_ += values.size();
  std::int32_t least = least_key_;
  std::int32_t greatest = greatest_key_;
  for (const float value : values) {
    const std::int32_t key = reordered(std::bit_cast<std::int32_t>(value));
    least = std::min(least, key);
    greatest = std::max(greatest, key);
  }
  least_key_ = least;
  greatest_key_ = greatest;
  if (bins_.empty()) return;
  std::uint64_t* const middle = bins_.data() + zero_bin;
  for (const float value : values) {
    ++middle[reordered(std::bit_cast<std::int32_t>(value)) >> bin_shift];
  }
}

std::optional<Range> Distribution::extremes() const {
  if (count_ == 0) return std::nullopt;
  // Adding zero turns -0 into 0.
  const Range range{number_of_key(least_key_) + 0.0F, number_of_key(greatest_key_) + 0.0F};
  if (std::isfinite(range.low) && std::isfinite(range.high)) return range;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  return Range{-infinity, infinity};
}

std::optional<Range> Distribution::range(double percentile) const {
  const std::optional<Range> whole = extremes();
  if (!whole || bins_.empty() || !std::isfinite(whole->high)) return whole;
  const double spare = static_cast<double>(count_) * (100 - percentile) / 100;
  const auto first_kept = [&](auto bin) {
    for (std::uint64_t seen = *bin; static_cast<double>(seen) <= spare; seen += *bin) ++bin;
    return static_cast<std::int32_t>(&*bin - bins_.data()) - zero_bin;
  };
  constexpr std::int32_t width = 1 << bin_shift;
  const float low = number_of_key(first_kept(bins_.begin()) * width);
  const float high = number_of_key(first_kept(bins_.rbegin()) * width + (width - 1));
  return Range{std::max(whole->low, low + 0.0F), std::min(whole->high, high + 0.0F)};
}

ChannelStatistics::ChannelStatistics(const Product& reader)
    : has_planes_(reader.is_convolution),
      sums_(static_cast<std::size_t>(reader.channels * reader.groups)),
      squares_(has_planes_ ? 0 : sums_.size()) {}

void ChannelStatistics::add(const Tensor& input) {
  const std::span<const float> values = input.values<float>();
  const std::size_t channels = sums_.size();
  count_ += values.size() / channels;
  if (values.empty()) return;
  if (has_planes_) {
    const auto plane = static_cast<std::size_t>(element_count(std::span(input.shape()).subspan(2)));
    for (std::size_t index = 0; index < values.size() / plane; ++index) {
      sums_[index % channels] += sum_of_plane(values.subspan(index * plane, plane));
    }
    return;
  }
  for (std::size_t first = 0; first < values.size(); first += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const double value = values[first + channel];
      sums_[channel] += value;
      squares_[channel] += value * value;
    }
  }
}

std::vector<double> ChannelStatistics::averaged(std::vector<double> totals) const {
  for (double& total : totals) total /= static_cast<double>(std::max<std::size_t>(count_, 1));
  return totals;
}

float to_digits(double value, int digits) {
  std::array<char, 32> text{};
  const auto written =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific, digits - 1);
  float result = 0;  // What no float can hold stays zero.
  std::from_chars(text.begin(), written.ptr, result);
  return std::isfinite(result) ? result : 0;
}

}  // namespace tachy::quantize
