#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "tasks/detections.hpp"
#include "tasks/postprocess.hpp"

namespace tachy {
namespace {

/// Of Ultralytics' layouts, the one that has just this shape. A row of 6 for each anchor is left
/// out: it may be a YOLOv5's of one class, or hold corners, a score and a class.
std::optional<Head> evident_head(const Shape& shape, Extent input) {
  if (shape[2] > 6 && counts_anchors(shape[1], input)) return Head::yolov5;
  if (shape[1] > 4 && counts_grid_cells(shape[2], input)) return Head::yolov8;
  if (shape[1] == 300 && shape[2] == 6) return Head::end_to_end;
  return std::nullopt;
}

bool has_further_fields(const Postprocessing& settings) {
  return settings.skips_further_fields ||
         settings.task.value_or(ModelTask::detect) != ModelTask::detect;
}

/// For a model that is known to have one of Ultralytics' layouts.
std::optional<Head> ultralytics_head(const HeadQuery& query) {
  const Shape& shape = query.shape();
  const Extent input = query.input;
  const std::int64_t named = query.named_classes();
  // End-to-end heads keep a few hundred rows of 6. Other heads have such rows with one class or
  // two, but then as many as their grids have cells or anchors.
  const bool has_few_rows = shape[1] <= 1000;
  if (has_few_rows && shape[2] == 6 && (named > 2 || !counts_cells_or_anchors(shape[1], input))) {
    return Head::end_to_end;
  }
  if (has_few_rows && has_further_fields(query.settings) && shape[1] > shape[2] &&
      !counts_cells_or_anchors(shape[1], input)) {
    return Head::end_to_end;
  }
  if (named != 0 && shape[1] == 4 + named) return Head::yolov8;
  if (const auto head = evident_head(shape, input)) return head;
  // With objectness, a row for each cell is YOLOX's, whose boxes may not be decoded. A few rows are
  // an end-to-end head's, with an angle or key points after the class.
  const bool has_row_per_cell = counts_grid_cells(shape[1], input);
  const bool may_be_anchors =
      counts_anchors(shape[1], input) || !(has_row_per_cell || has_few_rows);
  if (named != 0 && shape[2] == 5 + named && may_be_anchors) return Head::yolov5;
  if (named != 0 && shape[2] == 4 + named && has_row_per_cell) return Head::yolov8;
  if (shape[1] > 4 && shape[1] < shape[2]) return Head::yolov8;
  return std::nullopt;
}

std::optional<OutputFormat> match_detector(const HeadQuery& query) {
  const Postprocessing& settings = query.settings;
  std::optional<Head> head = settings.head;
  if (!head && query.shape().size() == 3) {
    head = settings.task ? ultralytics_head(query) : evident_head(query.shape(), query.input);
  }
  if (!head || (has_further_fields(settings) && !reader_of(*head).has_further_fields))
    return std::nullopt;
  std::optional<OutputFormat> format = reader_of(*head).match(query);
  if (!format) return std::nullopt;
  format->head = *head;
  format->rests_on_shape = settings.task && !settings.head && settings.class_names.empty();
  return format;
}

std::optional<OutputFormat> format_of(const HeadQuery& query) {
  if (query.settings.task == ModelTask::classify) return classifier_head.match(query);
  if (query.settings.task == ModelTask::semantic) return semantic_head.match(query);
  const auto detector = match_detector(query);
  return detector || query.settings.task ? detector : classifier_head.match(query);
}

/// Every output that could hold the predictions.
std::vector<OutputFormat> possible_formats(const Postprocessing& settings,
                                           std::span<const Shape> outputs, Extent input) {
  const bool is_guess = !settings.task && !settings.output && outputs.size() > 1;
  // Beside prototypes, what follows a box's class scores would be taken for more of them.
  const auto has_masks = [&](const Shape& shape) { return holds_mask_prototypes(shape, input); };
  if (is_guess && std::ranges::any_of(outputs, has_masks)) return {};
  std::vector<OutputFormat> formats;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (settings.output.value_or(index) != index) continue;
    std::optional<OutputFormat> format = format_of({settings, outputs, index, input});
    if (!format) continue;
    format->output = index;
    // torchvision exports the head that only helps its training.
    const bool is_auxiliary = format->task == ModelTask::semantic && !settings.output &&
                              index < settings.output_names.size() && outputs.size() > 1 &&
                              settings.output_names[index].starts_with("aux");
    if (is_auxiliary) continue;
    // An embedding is a row of numbers too.
    const bool is_unnamed_row =
        format->task == ModelTask::classify && format->classes != std::ssize(settings.class_names);
    if (!is_guess || !is_unnamed_row) formats.push_back(*format);
  }
  return formats;
}

}  // namespace

std::string hint_on_heads(Postprocessing settings, std::span<const Shape> outputs, Extent input) {
  const std::int64_t named = std::ssize(settings.class_names);
  std::string choices;
  for (const Head head : detector_heads()) {
    settings.head = head;
    const auto suits = [&](const OutputFormat& format) {
      const Shape& shape = outputs[format.output];
      const bool is_dense =
          shape.size() == 3 && counts_cells_or_anchors(shape[format.boxes_last ? 2 : 1], input);
      return (named == 0 || named == format.classes) && (needs_nms(head) || !is_dense);
    };
    if (std::ranges::any_of(possible_formats(settings, outputs, input), suits)) {
      choices += fmt::format("\n  --head {}: {}", word_for(head), reader_of(head).fields);
    }
  }
  if (choices.empty()) return "Tachy reads no such layout; --task none gives the tensors";
  return fmt::format(
      "The shape does not tell; name a head only if the export gives each box just these "
      "fields:{}\n  "
      "Other layouts have such shapes too, and stay tensors, which --task none gives",
      choices);
}

OutputFormat output_format(const Postprocessing& settings, std::span<const Shape> outputs,
                           Extent input) {
  if (settings.task == ModelTask::none) return {};
  const std::vector<OutputFormat> formats = possible_formats(settings, outputs, input);
  if (formats.empty()) {
    if (!settings.task) return {};
    const std::string shapes =
        describe_shapes(settings.output ? outputs.subspan(*settings.output, 1) : outputs);
    if (!finds_boxes(settings.task)) {
      fail_invalid("the task is '{}', but no output has a shape for that: {}",
                   word_for(*settings.task), shapes);
    }
    fail_invalid("the task is '{}', but no output has a layout of {}: {}. {}",
                 word_for(*settings.task), settings.head ? "that 'head'" : "Ultralytics'", shapes,
                 hint_on_heads(settings, outputs, input));
  }

  const std::int64_t named = std::ssize(settings.class_names);
  const OutputFormat best = std::ranges::max(formats, {}, [&](const OutputFormat& format) {
    return std::pair(named != 0 && format.classes == named,
                     format.task == ModelTask::detect && outputs[format.output].size() == 3 &&
                         evident_head(outputs[format.output], input).has_value());
  });
  if (named != 0 && named != best.classes) {
    fail_invalid("there are {} names, but the output {} has {} classes", named,
                 format_shape(outputs[best.output]), best.classes);
  }
  if (named == 0 && best.task == ModelTask::classify &&
      std::ranges::count(formats, best.classes, &OutputFormat::classes) != std::ssize(formats)) {
    fail_invalid("several outputs could be the class scores: {}; set 'answers-from' or 'names'",
                 describe_shapes(outputs));
  }
  const auto rivals =
      named == 0 ? std::ssize(formats) : std::ranges::count(formats, named, &OutputFormat::classes);
  if (best.task == ModelTask::semantic && rivals > 1) {
    fail_invalid("several outputs could be the map of classes: '{}'; set 'answers-from' to one",
                 fmt::join(settings.output_names, "', '"));
  }
  return best;
}

}  // namespace tachy
