// Masks as COCO's files hold them: polygons, or the lengths of runs down the columns.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pictures/mask.hpp"

namespace tachy {

/// The `counts` of a mask, as pycocotools compresses them.
std::string coco_counts_of(const Mask& mask);

/// Expands such a string.
std::vector<std::int64_t> parse_coco_counts(std::string_view text);

/// The transpose of the mask of this size. Throws unless the runs fill it.
Mask mask_by_columns(std::span<const std::int64_t> counts, Extent size);

/// The very pixels that pycocotools gives a polygon. Throws on one far outside the picture.
Mask fill_as_coco(std::span<const Point> polygon, Extent size);

}  // namespace tachy
