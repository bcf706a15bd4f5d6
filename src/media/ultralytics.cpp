#include "media/ultralytics.hpp"

#include "base/error.hpp"
#include "media/class_names.hpp"
#include "media/picture_options.hpp"
#include "media/text_file.hpp"

namespace tachy {
namespace {

class UltralyticsMetadata {
 public:
  explicit UltralyticsMetadata(const CompiledModel& model) : model_(model) {}

  [[nodiscard]] bool is_present() const {
    return !entry("names").empty() &&
           (!entry("stride").empty() || !entry("imgsz").empty() || holds("author", "Ultralytics"));
  }

  [[nodiscard]] PictureOptions options() const {
    PictureOptions options{.input = {.preset = Preset::ultralytics, .size = size()},
                           .answers = {task(), head(), parse_class_names(entry("names"))}};
    if (options.answers.task == ModelTask::classify) {
      // YOLOv5 names no task, and normalises its classifiers' input as torchvision does.
      if (entry("task").empty()) options.input.preset = Preset::imagenet;
      options.input.fit = Fit::crop;
      options.input.crop_from = options.input.size;
      options.input.interpolation =
          entry("task").empty() ? Interpolation::opencv_linear : Interpolation::bilinear;
    }
    if (options.answers.head == Head::rt_detr) options.input.fit = Fit::stretch;
    return options;
  }

  [[nodiscard]] std::string_view entry(const std::string& key) const {
    const auto found = model_.metadata.find(key);
    return found == model_.metadata.end() ? std::string_view() : found->second;
  }

 private:
  [[nodiscard]] bool holds(const std::string& key, std::string_view text) const {
    return entry(key).find(text) != std::string_view::npos;
  }

  [[nodiscard]] ModelTask task() const {
    const std::string_view word = entry("task");
    for (const ModelTask known :
         {ModelTask::classify, ModelTask::detect, ModelTask::segment, ModelTask::pose}) {
      if (word == word_for(known)) return known;
    }
    if (!word.empty() || model_.graph.outputs.empty()) return ModelTask::none;
    const std::vector<GraphPort>& outputs = model_.graph.outputs;
    const auto has_rank = [&](std::size_t output, std::size_t rank) {
      const auto& axes = outputs[output].axes;
      return axes && axes->size() == rank;
    };
    if (has_rank(0, 2)) return ModelTask::classify;
    return outputs.size() == 2 && has_rank(1, 4) ? ModelTask::segment : ModelTask::detect;
  }

  [[nodiscard]] std::optional<Head> head() const {
    if (task() == ModelTask::none || task() == ModelTask::classify) return std::nullopt;
    if (holds("head", "RTDETR") || holds("description", "rt-detr") ||
        holds("description", "RT-DETR") || holds("description", "rtdetr")) {
      return Head::rt_detr;
    }
    if (holds("end2end", "True") || holds("args", "'nms': True")) return Head::end_to_end;
    return std::nullopt;
  }

  /// The input's fixed sides, which `--shape` may have changed, or else those of the export.
  [[nodiscard]] Extent size() const {
    CompiledModel bare{.graph = {.inputs = model_.graph.inputs}};
    Extent size = required_preprocessing(bare).size;
    const auto sides = split_fields(entry("imgsz"), "[](), ");
    const auto exported = [&](bool is_height) {
      const std::int64_t usual = task() == ModelTask::classify ? 224 : 640;
      if (sides.empty()) return usual;
      return number_in<std::int64_t>(is_height ? sides.front() : sides.back()).value_or(usual);
    };
    if (size.height == 0) size.height = exported(/*is_height=*/true);
    if (size.width == 0) size.width = exported(/*is_height=*/false);
    return size;
  }

  const CompiledModel& model_;
};

}  // namespace

void apply_ultralytics_metadata(CompiledModel& model, std::vector<std::string>& notes) {
  const UltralyticsMetadata metadata(model);
  if (!metadata.is_present()) return;
  try {
    apply_picture_options(metadata.options(), model, notes);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    notes.push_back(fmt::format("the Ultralytics metadata is not used: {}", error.what()));
    return;
  }
  if (model.answers.task == ModelTask::none) {
    notes.push_back(
        fmt::format("the outputs of the task '{}' are left as tensors", metadata.entry("task")));
  }
}

}  // namespace tachy
