#include <algorithm>
#include <array>
#include <cmath>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/shape.hpp"
#include "ops/compose.hpp"
#include "tasks/detections.hpp"

namespace tachy {
namespace {

/// How many fields end each row: mask coefficients or an angle. `nullopt` for key points, whose
/// number only the classes' names tell.
std::optional<std::int64_t> count_further_fields(const HeadQuery& query) {
  const Postprocessing& settings = query.settings;
  if (settings.task == ModelTask::obb) return 1;
  if (settings.task == ModelTask::pose) return std::nullopt;
  if (settings.task != ModelTask::segment && !settings.skips_further_fields) return 0;
  if (const auto prototypes = find_prototypes(query.outputs, query.input)) {
    return query.outputs[*prototypes][1];
  }
  if (settings.skips_further_fields) return std::nullopt;
  fail_invalid(
      "the task is 'segment', but no output holds mask prototypes of 1 x channels x height x "
      "width: {}",
      describe_shapes(query.outputs));
}

Tensor tensor_of_rows(std::span<const BoxRow> rows) {
  Tensor tensor(DataType::float32, {1, std::ssize(rows), 6});
  copy_bytes(std::as_bytes(rows), tensor.mutable_bytes());
  return tensor;
}

/// Boxes in shares of the input stay under this, even where they overhang it.
constexpr float largest_share = 2;

struct Spread {
  float position = 0;  ///< The greatest of the first two fields.
  float any = 0;       ///< The greatest of all four.
  std::int64_t filled_rows = 0;
  std::int64_t ordered_rows = 0;  ///< Their second pair of fields lies beyond the first.
};

Spread spread_of(const BoxTable& table) {
  Spread spread;
  for (std::int64_t box = 0; box < table.boxes; ++box) {
    const float x = table.at(box, 0);
    const float y = table.at(box, 1);
    const float third = table.at(box, 2);
    const float fourth = table.at(box, 3);
    if (std::isunordered(x, y) || std::isunordered(third, fourth)) fail_nan();
    spread.position = std::max({spread.position, x, y});
    spread.any = std::max({spread.any, x, y, third, fourth});
    spread.filled_rows += x != 0 || y != 0 ? 1 : 0;
    spread.ordered_rows += third > x && fourth > y ? 1 : 0;
  }
  return spread;
}

void expect_pixel_range(const Spread& spread) {
  if (spread.any > 0 && spread.any <= largest_share) {
    fail_layout("no coordinate is above 2, so the boxes are not in pixels");
  }
}

/// Rows of 6 may end in a score, or in a class. A score does not leap between just 0 and 1. A lone
/// class may score 1 throughout, but then not every size is beyond its centre, as a far corner is.
void expect_last_score(const BoxTable& table) {
  bool has_zero = false;
  bool has_box = false;
  bool has_only_corners = true;
  for (std::int64_t box = 0; box < table.boxes; ++box) {
    const float last = table.at(box, 5);
    if (last != 0 && last != 1) return;
    has_zero |= last == 0;
    has_box |= table.at(box, 4) > 0;
    has_only_corners &=
        table.at(box, 2) >= table.at(box, 0) && table.at(box, 3) >= table.at(box, 1);
  }
  if (has_box && (has_zero || (has_only_corners && table.boxes >= fewest_cells))) {
    fail_layout("the rows end in the number of a class, and not in its score");
  }
}

std::array<double, 4> mean_box(const BoxTable& table) {
  std::array<double, 4> means{};
  for (std::int64_t box = 0; box < table.boxes; ++box) {
    for (int field = 0; field < 4; ++field) {
      means.at(field) += table.at(box, field) / static_cast<double>(table.boxes);
    }
  }
  return means;
}

double from_middle(double x, double y, Extent input) {
  return std::abs(x - static_cast<double>(input.width) / 2) +
         std::abs(y - static_cast<double>(input.height) / 2);
}

/// The cells' centres lie evenly around the middle of the input. Of corners, the midpoints do.
void expect_no_corners(const BoxTable& table, Extent input) {
  const auto [x, y, third, fourth] = mean_box(table);
  if (from_middle((x + third) / 2, (y + fourth) / 2, input) < from_middle(x, y, input)) {
    fail_layout("the boxes are two corners, and not a centre and a size");
  }
}

/// Top-left corners miss the middle of the input by half of the mean size.
void expect_no_corner_and_size(const BoxTable& table, Extent input) {
  const auto [x, y, width, height] = mean_box(table);
  if (3 * from_middle(x + width / 2, y + height / 2, input) < from_middle(x, y, input)) {
    fail_layout("the boxes are a top-left corner and a size, and not a centre and a size");
  }
}

}  // namespace

bool counts_grid_cells(std::int64_t count, Extent input) {
  for (const std::int64_t finest : {4, 8, 16}) {
    std::int64_t cells = 0;
    for (std::int64_t stride = finest; stride <= 64; stride *= 2) {
      cells += divide_up(input.height, stride) * divide_up(input.width, stride);
      if (stride >= 32 && cells == count) return true;
    }
  }
  return false;
}

std::optional<OutputFormat> match_class_scores(const HeadQuery& query, std::int64_t first_score,
                                               bool boxes_last) {
  if (query.shape().size() != 3) return std::nullopt;
  const std::int64_t rest = query.shape()[boxes_last ? 1 : 2] - first_score;
  const std::optional<std::int64_t> further = count_further_fields(query);
  const std::int64_t classes = further ? rest - *further : query.named_classes();
  if (!further && classes == 0)
    fail_invalid("to find its scores, this task needs the classes' names");
  if (!further && rest == classes + 1) {
    fail_invalid("one field follows the scores, as a rotated box's angle does; give --task obb");
  }
  if (classes < 1 || (!further && rest <= classes)) return std::nullopt;
  return OutputFormat{.task = ModelTask::detect, .classes = classes, .boxes_last = boxes_last};
}

std::optional<OutputFormat> match_class_numbers(const HeadQuery& query) {
  if (query.shape().size() != 3) return std::nullopt;
  const std::int64_t rest = query.shape()[2] - 6;
  const std::optional<std::int64_t> further = count_further_fields(query);
  if (further ? rest != *further : rest < 2) return std::nullopt;
  return OutputFormat{.task = ModelTask::detect, .classes = query.named_classes()};
}

bool holds_mask_prototypes(const Shape& shape, Extent input) {
  return shape.size() == 4 && shape[2] == input.height / 4 && shape[3] == input.width / 4;
}

std::optional<std::size_t> find_prototypes(std::span<const Shape> outputs, Extent input) {
  const auto is_usual = [&](const Shape& shape) { return holds_mask_prototypes(shape, input); };
  // Others have the input's proportions.
  const auto is_map = [&](const Shape& shape) {
    return shape.size() == 4 && element_count(shape) != 0 &&
           shape[2] * input.width == shape[3] * input.height;
  };
  auto found = std::ranges::find_if(outputs, is_usual);
  if (found == outputs.end() && std::ranges::count_if(outputs, is_map) == 1) {
    found = std::ranges::find_if(outputs, is_map);
  }
  return found == outputs.end() ? std::nullopt
                                : std::optional<std::size_t>(found - outputs.begin());
}

BoxTable::BoxTable(const Tensor& output, bool has_boxes_last)
    : tensor(ops::converted(output, DataType::float32)),
      values(tensor.values<float>().data()),
      boxes_last(has_boxes_last),
      boxes(tensor.shape()[boxes_last ? 2 : 1]),
      fields(tensor.shape()[boxes_last ? 1 : 2]) {}

BoxTable::BoxTable(const HeadInput& input)
    : BoxTable(input.outputs[input.format.output], input.format.boxes_last) {}

BoxTable::BoxTable(std::span<const BoxRow> rows) : BoxTable(tensor_of_rows(rows)) {}

Box BoxTable::centred_box(std::int64_t row, Extent unit) const {
  const float x = at(row, 0) * static_cast<float>(unit.width);
  const float y = at(row, 1) * static_cast<float>(unit.height);
  const float width = at(row, 2) * static_cast<float>(unit.width);
  const float height = at(row, 3) * static_cast<float>(unit.height);
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

void expect_pixels(const BoxTable& table) { expect_pixel_range(spread_of(table)); }

void expect_shares(const BoxTable& table) {
  if (const float greatest = spread_of(table).any; greatest > largest_share) {
    fail_layout(fmt::format("a coordinate is {}, which is not from 0 to 1", greatest));
  }
}

void expect_dense_centres(const BoxTable& table, Extent input) {
  const Spread spread = spread_of(table);
  expect_pixel_range(spread);
  // Such a head has centres all over the input, whatever the picture shows.
  const bool is_dense = 2 * spread.filled_rows > table.boxes;
  const auto side = static_cast<float>(std::min(input.height, input.width));
  if (spread.filled_rows != 0 && spread.position < (is_dense ? side / 4 : largest_share)) {
    fail_layout("every box lies in the top-left corner, so the boxes are not decoded");
  }
  if (table.fields == 6 && !table.boxes_last) expect_last_score(table);
  // A head that regresses distances directly turns a few boxes inside out.
  const bool may_be_corners = 8 * spread.ordered_rows >= 7 * table.boxes;
  if (table.boxes >= fewest_cells && may_be_corners) expect_no_corners(table, input);
  if (is_dense && table.boxes >= fewest_cells && counts_cells_or_anchors(table.boxes, input)) {
    expect_no_corner_and_size(table, input);
  }
}

}  // namespace tachy
