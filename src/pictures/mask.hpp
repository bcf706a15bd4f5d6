// A set of a picture's pixels, run-length encoded, so that its cost follows its outline and not the
// picture's area.
//
// Read row by row, the pixels start outside the set, and change sides at each of the `edges`:
//
//     . . # #        edges: 2 4  5 7
//     . # # .
//
// Set operations are then merges of sorted lists. COCO's encoding is that of the transposed mask.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "engine/picture_settings.hpp"
#include "pictures/geometry.hpp"
#include "tachy/tensor.hpp"

namespace tachy {

struct Mask {
  /// It must not lie before the last, which it cancels if the two are at one place.
  void add_edge(std::int64_t place) {
    if (!edges.empty() && edges.back() == place) {
      edges.pop_back();
    } else {
      edges.push_back(static_cast<std::int32_t>(place));
    }
  }

  /// Adds the pixels of a row from `begin` up to `end`. They must follow all that it has.
  void add_run(std::int64_t y, std::int64_t begin, std::int64_t end) {
    add_edge(y * size.width + begin);
    add_edge(y * size.width + end);
  }

  /// Calls `visit(y, begin, end)` for each run within a row.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    for (std::size_t index = 0; index < edges.size(); index += 2) {
      for (std::int64_t at = edges[index]; at < edges[index + 1];) {
        const std::int64_t y = at / size.width;
        const std::int64_t end = std::min<std::int64_t>(edges[index + 1], (y + 1) * size.width);
        visit(y, at - y * size.width, end - y * size.width);
        at = end;
      }
    }
  }

  bool operator==(const Mask&) const = default;

  Extent size;
  std::vector<std::int32_t> edges;  ///< Rising, and even in number.
};

/// From edges in any order. Two at one place cancel, as in the even-odd rule.
Mask mask_of_edges(Extent size, std::vector<std::int32_t> edges);

/// From booleans of height x width, and back.
Mask mask_of(const Tensor& pixels);
Tensor tensor_of(const Mask& mask);

/// Leaves the other pixels as they are.
void set_pixels(const Mask& mask, bool* pixels);

std::int64_t area_of(const Mask& mask);

// Both masks have one size.
std::int64_t shared_area(const Mask& a, const Mask& b);
Mask united(const Mask& a, const Mask& b);
Mask without(const Mask& a, const Mask& b);

Mask transposed(const Mask& mask);

/// The pixels that differ from the one above. It has a further row, under the last.
Mask vertical_changes(const Mask& mask);

/// One polygon along the borders of the pixels, which fills to just this mask by the even-odd rule.
/// It reaches further parts and holes over bridges of no width.
std::vector<Point> outline_of(const Mask& mask);

}  // namespace tachy
