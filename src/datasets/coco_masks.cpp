// A compressed count is the difference from the count two places before, from the fourth on. It is
// written in two's complement, five bits to a character and the lowest first. A sixth bit says that
// more follow, and the characters start at '0'.
#include "datasets/coco_masks.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "pictures/pixels.hpp"

namespace tachy {
namespace {

constexpr int digit_bits = 5;
constexpr std::int64_t digit_range = 1 << digit_bits;
constexpr std::size_t plain_counts = 3;

void append_count(std::int64_t value, std::string& text) {
  for (; value < -digit_range / 2 || value >= digit_range / 2; value >>= digit_bits) {
    text += static_cast<char>('0' + digit_range + (value & (digit_range - 1)));
  }
  text += static_cast<char>('0' + (value & (digit_range - 1)));
}

/// pycocotools walks each side on a grid that is five times as fine.
constexpr std::int64_t fineness = 5;

struct FinePoint {
  std::int64_t x;
  std::int64_t y;
};

std::int64_t rounded_as_coco(double value) {
  return static_cast<std::int64_t>(std::trunc(value + 0.5));
}

/// Adds an edge wherever the side passes the middle of a column.
void add_crossings(FinePoint from, FinePoint to, Extent size, std::vector<std::int32_t>& edges) {
  const bool is_flat = std::abs(to.x - from.x) >= std::abs(to.y - from.y);
  if (is_flat ? to.x < from.x : to.y < from.y) std::swap(from, to);
  const std::int64_t steps = is_flat ? to.x - from.x : to.y - from.y;
  if (steps == 0) return;
  const double slope =
      static_cast<double>(is_flat ? to.y - from.y : to.x - from.x) / static_cast<double>(steps);
  const auto point_at = [&](std::int64_t step) {
    const std::int64_t aside = rounded_as_coco(static_cast<double>(is_flat ? from.y : from.x) +
                                               slope * static_cast<double>(step));
    return is_flat ? FinePoint{from.x + step, aside} : FinePoint{aside, from.y + step};
  };
  FinePoint next = point_at(0);
  for (std::int64_t step = 1; step <= steps; ++step) {
    const FinePoint last = std::exchange(next, point_at(step));
    const std::int64_t x = std::min(last.x, next.x);
    if (last.x == next.x || x < 0 || x % fineness != fineness / 2 || x / fineness >= size.width)
      continue;
    const std::int64_t y = std::clamp<std::int64_t>(
        (std::min(last.y, next.y) + fineness / 2) / fineness, 0, size.height);
    edges.push_back(static_cast<std::int32_t>(x / fineness * size.height + y));
  }
}

}  // namespace

std::string coco_counts_of(const Mask& mask) {
  std::vector<std::int32_t> edges = transposed(mask).edges;
  const auto end = static_cast<std::int32_t>(mask.size.height * mask.size.width);
  if (edges.empty() || edges.back() != end) edges.push_back(end);
  const auto count_at = [&](std::size_t index) -> std::int64_t {
    return edges[index] - (index == 0 ? 0 : edges[index - 1]);
  };
  std::string text;
  for (std::size_t index = 0; index < edges.size(); ++index) {
    append_count(count_at(index) - (index < plain_counts ? 0 : count_at(index - 2)), text);
  }
  return text;
}

std::vector<std::int64_t> parse_coco_counts(std::string_view text) {
  constexpr int most_bits = 35;
  std::vector<std::int64_t> counts;
  std::int64_t value = 0;
  int bits = 0;
  for (const char character : text) {
    const std::int64_t digit = character - '0';
    if (digit < 0 || digit >= 2 * digit_range || bits == most_bits)
      fail_invalid("the 'counts' of a mask are damaged");
    value |= digit % digit_range << bits;
    bits += digit_bits;
    if (digit >= digit_range) continue;
    if (digit >= digit_range / 2) value -= std::int64_t{1} << bits;
    value += counts.size() < plain_counts ? 0 : counts[counts.size() - 2];
    if (std::abs(value) >> most_bits != 0) fail_invalid("the 'counts' of a mask are damaged");
    counts.push_back(std::exchange(value, 0));
    bits = 0;
  }
  if (bits != 0) fail_invalid("the 'counts' of a mask are cut off");
  return counts;
}

Mask mask_by_columns(std::span<const std::int64_t> counts, Extent size) {
  check_picture_size(size.width, size.height);
  std::vector<std::int32_t> edges;
  std::int64_t left = size.height * size.width;
  for (const std::int64_t count : counts) {
    if (count < 0 || count > left) break;
    left -= count;
    edges.push_back(static_cast<std::int32_t>(size.height * size.width - left));
  }
  if (left != 0 || edges.size() != counts.size())
    fail_invalid("the 'counts' of a mask do not add up to its 'size'");
  return mask_of_edges({size.width, size.height}, std::move(edges));
}

Mask fill_as_coco(std::span<const Point> polygon, Extent size) {
  const auto fine = [&](Point point) {
    const auto reach = static_cast<double>(2 * std::max(size.width, size.height));
    if (std::abs(point.x) > reach || std::abs(point.y) > reach) {
      fail_invalid("an outline's point ({}, {}) is far outside the picture", point.x, point.y);
    }
    return FinePoint{rounded_as_coco(fineness * point.x), rounded_as_coco(fineness * point.y)};
  };
  std::vector<std::int32_t> edges;
  for (std::size_t index = 0; index < polygon.size(); ++index) {
    add_crossings(fine(polygon[index]), fine(polygon[(index + 1) % polygon.size()]), size, edges);
  }
  return transposed(mask_of_edges({size.width, size.height}, std::move(edges)));
}

}  // namespace tachy
