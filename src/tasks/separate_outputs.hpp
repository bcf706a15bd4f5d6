// Detectors that give the boxes, their scores and their classes as outputs of their own. Those are
// told apart by their shapes, then by their names, and last by their values.
#pragma once

#include <optional>
#include <vector>

#include "tasks/detections.hpp"

namespace tachy {

/// The query's output is the boxes: [1 x] boxes x 4, or x 5 with the score last.
std::optional<OutputFormat> match_separate_outputs(const HeadQuery& query);

/// The four coordinates stay as the model gives them. An output that counts the rows is obeyed.
std::vector<BoxRow> gather_rows(const HeadInput& input);

/// The query's output is 1 x boxes x 4, and the other of the first two is 1 x boxes x scores.
/// `spare` of each row's scores are of no class.
std::optional<OutputFormat> match_boxes_and_scores(const HeadQuery& query, std::int64_t spare = 0);

/// The pair side by side, as 1 x boxes x (4 + scores) of float32.
Tensor join_boxes_and_scores(const HeadInput& input);

}  // namespace tachy
