#include "pictures/mask.hpp"

#include <cstdlib>
#include <functional>
#include <iterator>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>

#include "base/error.hpp"

namespace tachy {
namespace {

/// Calls `change(place)` wherever `keeps(in a, in b)` changes.
template <class Keeps, class Change>
void merge_masks(const Mask& a, const Mask& b, const Keeps& keeps, const Change& change) {
  TACHY_ASSERT(a.size == b.size);
  const auto edge = [](const Mask& mask, std::size_t index) {
    return index < mask.edges.size() ? mask.edges[index] : std::numeric_limits<std::int32_t>::max();
  };
  bool is_inside = false;
  for (std::size_t i = 0, j = 0; i < a.edges.size() || j < b.edges.size();) {
    const std::int32_t place = std::min(edge(a, i), edge(b, j));
    i += edge(a, i) == place ? 1 : 0;
    j += edge(b, j) == place ? 1 : 0;
    if (keeps(i % 2 == 1, j % 2 == 1) == is_inside) continue;
    is_inside = !is_inside;
    change(place);
  }
}

template <class Keeps>
Mask combined(const Mask& a, const Mask& b, const Keeps& keeps) {
  Mask result{a.size};
  merge_masks(a, b, keeps, [&](std::int32_t place) { result.edges.push_back(place); });
  return result;
}

}  // namespace

Mask mask_of_edges(Extent size, std::vector<std::int32_t> edges) {
  std::ranges::sort(edges);
  Mask mask{size};
  for (const std::int32_t edge : edges) mask.add_edge(edge);
  if (mask.edges.size() % 2 != 0) mask.add_edge(size.height * size.width);
  return mask;
}

Mask mask_of(const Tensor& pixels) {
  Mask mask{{pixels.shape()[0], pixels.shape()[1]}};
  const std::span<const std::byte> bytes = pixels.bytes();
  const auto is_set = [](std::byte pixel) { return pixel != std::byte{0}; };
  for (auto at = bytes.begin(); (at = std::find_if(at, bytes.end(), is_set)) != bytes.end();) {
    mask.edges.push_back(static_cast<std::int32_t>(at - bytes.begin()));
    at = std::find(at, bytes.end(), std::byte{0});
    mask.edges.push_back(static_cast<std::int32_t>(at - bytes.begin()));
  }
  return mask;
}

void set_pixels(const Mask& mask, bool* pixels) {
  for (std::size_t index = 0; index < mask.edges.size(); index += 2) {
    std::fill(pixels + mask.edges[index], pixels + mask.edges[index + 1], true);
  }
}

Tensor tensor_of(const Mask& mask) {
  // With calloc, the pages that a large mask leaves empty are never touched.
  const auto count = static_cast<std::size_t>(mask.size.height * mask.size.width);
  const std::shared_ptr<void> memory(std::calloc(count + 1, 1), std::free);
  if (!memory) fail_out_of_memory("a mask");
  set_pixels(mask, static_cast<bool*>(memory.get()));
  return Tensor::borrow(DataType::boolean, {mask.size.height, mask.size.width}, memory.get(),
                        memory);
}

std::int64_t area_of(const Mask& mask) {
  std::int64_t area = 0;
  for (const std::int32_t edge : mask.edges) area = edge - area;
  return area;
}

std::int64_t shared_area(const Mask& a, const Mask& b) {
  if (a.edges.empty() || b.edges.empty()) return 0;
  if (a.edges.back() <= b.edges.front() || b.edges.back() <= a.edges.front()) return 0;
  std::int64_t area = 0;
  merge_masks(a, b, std::logical_and(), [&](std::int32_t edge) { area = edge - area; });
  return area;
}

Mask united(const Mask& a, const Mask& b) { return combined(a, b, std::logical_or()); }

Mask without(const Mask& a, const Mask& b) {
  return combined(a, b, [](bool in_a, bool in_b) { return in_a && !in_b; });
}

Mask vertical_changes(const Mask& mask) {
  std::vector<std::int32_t> lowered = mask.edges;
  for (std::int32_t& edge : lowered) edge += static_cast<std::int32_t>(mask.size.width);
  Mask changes{{mask.size.height + 1, mask.size.width}};
  std::ranges::set_symmetric_difference(mask.edges, lowered, std::back_inserter(changes.edges));
  return changes;
}

Mask transposed(const Mask& mask) {
  std::vector<std::int32_t> edges;
  vertical_changes(mask).for_each_run([&](std::int64_t y, std::int64_t begin, std::int64_t end) {
    for (std::int64_t x = begin; x < end; ++x) {
      edges.push_back(static_cast<std::int32_t>(x * mask.size.height + y));
    }
  });
  return mask_of_edges({mask.size.width, mask.size.height}, std::move(edges));
}

std::vector<Point> outline_of(const Mask& mask) {
  // Corners 2n and 2n + 1 end a horizontal side. Sorted by columns, such pairs end vertical ones.
  std::vector<Point> corners;
  vertical_changes(mask).for_each_run([&](std::int64_t y, std::int64_t begin, std::int64_t end) {
    for (const std::int64_t x : {begin, end}) {
      corners.push_back({static_cast<double>(x), static_cast<double>(y)});
    }
  });
  std::vector<std::size_t> by_column(corners.size());
  std::iota(by_column.begin(), by_column.end(), 0);
  std::ranges::sort(by_column, {}, [&](std::size_t corner) { return corners[corner]; });
  std::vector<std::size_t> partner(corners.size());
  for (std::size_t at = 0; at < by_column.size(); ++at) partner[by_column[at]] = by_column[at ^ 1];

  std::vector<Point> outline;
  std::vector<Point> starts;
  std::vector<bool> is_used(corners.size());
  for (std::size_t start = 0; start < corners.size(); start += 2) {
    if (is_used[start]) continue;
    if (!starts.empty()) outline.push_back(starts.back());
    starts.push_back(corners[start]);
    for (std::size_t at = start; !is_used[at]; at = partner[at ^ 1]) {
      is_used[at] = is_used[at ^ 1] = true;
      outline.insert(outline.end(), {corners[at], corners[at ^ 1]});
    }
  }
  if (starts.size() > 1) outline.insert(outline.end(), starts.rbegin(), starts.rend() - 1);
  return outline;
}

}  // namespace tachy
