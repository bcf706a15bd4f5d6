#include "tasks/separate_outputs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "base/text.hpp"
#include "ops/compose.hpp"

namespace tachy {
namespace {

struct OutputRoles {
  std::optional<std::size_t> scores;  ///< None if the boxes hold them.
  std::size_t classes = 0;
  std::optional<std::size_t> count;
  bool is_certain = true;  ///< Otherwise the scores and the classes may be the other way round.
};

bool is_named(const Postprocessing& settings, std::span<const Shape> outputs, std::size_t output,
              std::initializer_list<std::string_view> words) {
  if (settings.output_names.size() != outputs.size()) return false;
  const std::string name = lower_case(settings.output_names[output]);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

bool has_value_per_box(Shape shape, const Shape& boxes) {
  if (shape.size() == boxes.size() && shape.back() == 1) shape.pop_back();
  return std::ranges::equal(shape, std::span(boxes).first(boxes.size() - 1));
}

std::optional<OutputRoles> find_roles(const Postprocessing& settings,
                                      std::span<const Shape> outputs, std::size_t boxes) {
  const Shape& shape = outputs[boxes];
  if (shape.size() < 2 || shape.size() > 3 || (shape.back() != 4 && shape.back() != 5))
    return std::nullopt;
  OutputRoles roles;
  std::vector<std::size_t> columns;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const bool is_column = has_value_per_box(outputs[index], shape);
    const bool is_lone = element_count(outputs[index]) == (shape.size() == 3 ? shape[0] : 1);
    if (is_lone && (!is_column || is_named(settings, outputs, index, {"num", "count"}))) {
      roles.count = index;
    } else if (is_column) {
      columns.push_back(index);
    }
  }
  const auto take =
      [&](std::initializer_list<std::string_view> words) -> std::optional<std::size_t> {
    const auto found = std::ranges::find_if(
        columns, [&](std::size_t index) { return is_named(settings, outputs, index, words); });
    if (found == columns.end()) return std::nullopt;
    const std::size_t index = *found;
    columns.erase(found);
    return index;
  };
  const bool has_scores = shape.back() == 5;
  if (!has_scores) roles.scores = take({"score", "conf", "prob"});
  const std::optional<std::size_t> classes = take({"label", "class", "cls"});
  const std::size_t missing = (has_scores || roles.scores ? 0 : 1) + (classes ? 0 : 1);
  if (missing != 0 && columns.size() != missing) return std::nullopt;
  roles.classes = classes ? *classes : columns.back();
  if (!has_scores && !roles.scores) roles.scores = columns.front();
  roles.is_certain = missing < 2;
  return roles;
}

std::vector<float> floats_of(const Tensor& output) {
  const Tensor floats = ops::converted(output, DataType::float32);
  return {floats.values<float>().begin(), floats.values<float>().end()};
}

bool may_be_scores(const Tensor& column) {
  return is_floating(column.type()) && std::ranges::all_of(floats_of(column), [](float value) {
           return value <= 1 + score_rounding;
         });
}

bool may_be_classes(const Tensor& column) {
  return std::ranges::all_of(floats_of(column),
                             [](float value) { return value == std::floor(value); });
}

/// Exports may add hidden states after the two outputs.
std::optional<std::size_t> find_class_scores(std::span<const Shape> outputs, std::size_t boxes) {
  if (outputs.size() < 2 || boxes >= 2 || outputs[boxes].size() != 3 || outputs[boxes][2] != 4)
    return std::nullopt;
  const Shape& other = outputs[1 - boxes];
  return other.size() == 3 && other[1] == outputs[boxes][1] ? std::optional(1 - boxes)
                                                            : std::nullopt;
}

}  // namespace

std::optional<OutputFormat> match_separate_outputs(const HeadQuery& query) {
  if (!find_roles(query.settings, query.outputs, query.output)) return std::nullopt;
  return OutputFormat{.task = ModelTask::detect, .classes = query.named_classes()};
}

std::vector<BoxRow> gather_rows(const HeadInput& input) {
  const std::span<const Tensor> outputs = input.outputs;
  std::optional<OutputRoles> roles =
      find_roles(input.settings, shapes_of(outputs), input.format.output);
  TACHY_ASSERT(roles);
  if (roles->scores && !roles->is_certain &&
      !(may_be_scores(outputs[*roles->scores]) && may_be_classes(outputs[roles->classes]))) {
    std::swap(*roles->scores, roles->classes);
  }
  const std::vector<float> boxes = floats_of(outputs[input.format.output]);
  const std::vector<float> classes = floats_of(outputs[roles->classes]);
  const std::vector<float> scores =
      roles->scores ? floats_of(outputs[*roles->scores]) : std::vector<float>();
  std::size_t count = classes.size();
  if (roles->count) {
    const double stated = floats_of(outputs[*roles->count]).front();
    if (stated != std::floor(stated) || stated < 0 || stated > static_cast<double>(count)) {
      fail_layout(fmt::format("the count of {} rows is {}", count, stated));
    }
    count = static_cast<std::size_t>(stated);
  }
  std::vector<BoxRow> rows(count);
  for (std::size_t row = 0; row < count; ++row) {
    const float* const box = &boxes[row * (roles->scores ? 4 : 5)];
    rows[row] = {
        {box[0], box[1], box[2], box[3]}, roles->scores ? scores[row] : box[4], classes[row]};
  }
  return rows;
}

std::optional<OutputFormat> match_boxes_and_scores(const HeadQuery& query, std::int64_t spare) {
  const std::optional<std::size_t> scores = find_class_scores(query.outputs, query.output);
  if (!scores || query.outputs[*scores][2] <= spare) return std::nullopt;
  // With four scores, only a name tells which are the boxes.
  if (query.outputs[*scores][2] == 4 && !query.settings.output &&
      !is_named(query.settings, query.outputs, query.output, {"box", "dets"})) {
    return std::nullopt;
  }
  return OutputFormat{.task = ModelTask::detect, .classes = query.outputs[*scores][2] - spare};
}

Tensor join_boxes_and_scores(const HeadInput& input) {
  const std::optional<std::size_t> position =
      find_class_scores(shapes_of(input.outputs), input.format.output);
  TACHY_ASSERT(position);
  const BoxTable boxes(input);
  const BoxTable scores(input.outputs[*position]);
  Tensor joined(DataType::float32, {1, boxes.boxes, 4 + scores.fields});
  float* target = joined.mutable_values<float>().data();
  for (std::int64_t row = 0; row < boxes.boxes; ++row) {
    target = std::copy_n(boxes.values + 4 * row, 4, target);
    target = std::copy_n(scores.values + scores.fields * row, scores.fields, target);
  }
  return joined;
}

}  // namespace tachy
