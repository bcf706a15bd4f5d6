// The steps that detectors' heads are made of: match a shape, find the candidate rows, check the
// coordinates, and select boxes with or without NMS.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tasks/head.hpp"

namespace tachy {

/// Whether the grids of a YOLO, from stride 4, 8 or 16 to 32 or 64, have this many cells in all.
bool counts_grid_cells(std::int64_t count, Extent input);

/// Whether it is three anchors for each such cell.
inline bool counts_anchors(std::int64_t count, Extent input) {
  return count % 3 == 0 && counts_grid_cells(count / 3, input);
}

inline bool counts_cells_or_anchors(std::int64_t count, Extent input) {
  return counts_grid_cells(count, input) || counts_anchors(count, input);
}

/// For rows that have a score for each class, from the field `first_score` on.
std::optional<OutputFormat> match_class_scores(const HeadQuery& query, std::int64_t first_score,
                                               bool boxes_last = false);

/// For rows of a box, a score and the number of a class.
std::optional<OutputFormat> match_class_numbers(const HeadQuery& query);

/// Whether an output has the usual shape of a segmentation model's mask prototypes.
bool holds_mask_prototypes(const Shape& shape, Extent input);

/// The position of the output that holds them.
std::optional<std::size_t> find_prototypes(std::span<const Shape> outputs, Extent input);

/// Fields of a box that are not yet in a `BoxTable`'s order.
struct BoxRow {
  std::array<float, 4> box;
  float score;
  float class_number;
};

/// A detector's output as float32, with a row of fields for each box. The first four are the box.
struct BoxTable {
  /// Of 1 x boxes x fields, or its transpose.
  explicit BoxTable(const Tensor& output, bool has_boxes_last = false);
  explicit BoxTable(const HeadInput& input);
  explicit BoxTable(std::span<const BoxRow> rows);

  [[nodiscard]] float at(std::int64_t row, std::int64_t field) const {
    return values[boxes_last ? field * boxes + row : row * fields + field];
  }

  [[nodiscard]] Box corner_box(std::int64_t row) const {
    return {at(row, 0), at(row, 1), at(row, 2), at(row, 3)};
  }

  /// From a centre and a size, which count in units of this many pixels.
  [[nodiscard]] Box centred_box(std::int64_t row, Extent unit = {1, 1}) const;

  Tensor tensor;
  const float* values;
  bool boxes_last;
  std::int64_t boxes;
  std::int64_t fields;
};

struct BoxCandidate {
  float score;
  std::int64_t row;  ///< Where a head finds the box's further fields.
  std::int64_t class_id;
};

using BoxCandidates = std::vector<BoxCandidate>;

// The rows that score above the limit. These throw on a score or a class that cannot be.

/// A score for each class follows the box.
BoxCandidates by_class_scores(const BoxTable& table, std::int64_t classes,
                              const PredictionLimits& limits);

/// An objectness follows the box, and multiplies the classes' scores that follow it.
BoxCandidates by_objectness(const BoxTable& table, std::int64_t classes,
                            const PredictionLimits& limits);

/// A score and the number of a class follow the box. `classes` is 0 if their count is not known.
BoxCandidates by_class_numbers(const BoxTable& table, std::int64_t classes,
                               const PredictionLimits& limits);

// These throw if the coordinates as a whole contradict the head.

/// Fewer rows are too few to judge.
inline constexpr std::int64_t fewest_cells = 16;

void expect_pixels(const BoxTable& table);
void expect_shares(const BoxTable& table);

/// For a centre and a size in pixels, from each cell of the input. `input` is zero if not known.
void expect_dense_centres(const BoxTable& table, Extent input);

/// Intersection over union; 0 if there is no intersection.
float box_iou(const Box& a, const Box& b);

struct SelectedBox {
  BoxCandidate candidate;
  Box box;  ///< In the input's pixels.
};

using BoxOfRow = std::function<Box(std::int64_t row)>;

/// The best candidates of the wanted classes, best first, after NMS within each class if the head
/// needs it.
std::vector<SelectedBox> select_boxes(const BoxTable& table, BoxCandidates candidates,
                                      const BoxOfRow& box_at, const HeadInput& input);

/// Selects boxes, and maps them to the picture. What the task adds to a box is read from the field
/// `first_further` on.
TaskResult predict_objects(const BoxTable& table, BoxCandidates candidates, const BoxOfRow& box_at,
                           const HeadInput& input, std::int64_t first_further = 6);

/// All of that for rows of corners in pixels, a score and the number of a class.
TaskResult predict_rows(const BoxTable& table, const HeadInput& input);

}  // namespace tachy
