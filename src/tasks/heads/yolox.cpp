// 1 x cells x (5 + classes). The usual export leaves each box as an offset from its cell and the
// logarithm of a size, both in strides; one with --decode_in_inference gives pixels.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/exact_math.hpp"
#include "tasks/detections.hpp"

namespace tachy {
namespace {

struct GridCell {
  std::int64_t x;
  std::int64_t y;
  std::int64_t stride;
};

/// The grids follow each other from stride 8 on, each row by row.
GridCell cell_of_row(std::int64_t row, Extent input) {
  for (std::int64_t stride = 8;; stride *= 2) {
    const std::int64_t across = divide_up(input.width, stride);
    const std::int64_t cells = across * divide_up(input.height, stride);
    if (row < cells) return {row % across, row / across, stride};
    row -= cells;
  }
}

std::optional<OutputFormat> match_yolox(const HeadQuery& query) {
  const Shape& shape = query.shape();
  if (shape.size() != 3 || !counts_grid_cells(shape[1], query.input)) return std::nullopt;
  const std::int64_t coarsest = cell_of_row(shape[1] - 1, query.input).stride;
  return coarsest == 32 || coarsest == 64 ? match_class_scores(query, 5) : std::nullopt;
}

/// Decoded centres lie around the middle of the input, and offsets around 0.
bool is_decoded(const BoxTable& table, Extent input) {
  double sum = 0;
  for (std::int64_t row = 0; row < table.boxes; ++row) {
    if (std::isunordered(table.at(row, 2), table.at(row, 3))) fail_nan();
    sum += table.at(row, 0) + table.at(row, 1);
  }
  if (std::isnan(sum)) fail_nan();
  return 4 * sum > static_cast<double>(table.boxes * (input.width + input.height));
}

TaskResult predict_yolox(const HeadInput& input) {
  const BoxTable table(input);
  const Extent size = input.transform.input;
  BoxCandidates candidates = by_objectness(table, input.format.classes, input.limits);
  const bool has_pixels = is_decoded(table, size);
  if (has_pixels) expect_dense_centres(table, size);
  const auto box_at = [&](std::int64_t row) {
    if (has_pixels) return table.centred_box(row);
    const GridCell cell = cell_of_row(row, size);
    const auto stride = static_cast<double>(cell.stride);
    return unrotated({{(static_cast<double>(cell.x) + table.at(row, 0)) * stride,
                       (static_cast<double>(cell.y) + table.at(row, 1)) * stride},
                      exact::exp(table.at(row, 2)) * stride,
                      exact::exp(table.at(row, 3)) * stride});
  };
  return predict_objects(table, std::move(candidates), box_at, input);
}

}  // namespace

constexpr HeadReader yolox_head{
    .fields = "YOLOX's centre and size, decoded or not; objectness; a score for each class",
    .needs_nms = true,
    .match = match_yolox,
    .predict = predict_yolox};

}  // namespace tachy
