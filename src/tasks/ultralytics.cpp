
#include "base/error.hpp"
#include "base/text.hpp"
#include "tasks/class_names.hpp"
#include "tasks/head.hpp"
#include "tasks/picture_options.hpp"

namespace tachy {
namespace {

class UltralyticsMetadata {
 public:
  UltralyticsMetadata(const CompiledModel& model, Extent wanted) : model_(model), wanted_(wanted) {}

  [[nodiscard]] bool is_present() const {
    return !entry("names").empty() &&
           (!entry("stride").empty() || !entry("imgsz").empty() || holds("author", "Ultralytics"));
  }

  [[nodiscard]] PictureOptions options() const {
    PictureOptions options{.input = {.preset = Preset::ultralytics, .size = size()},
                           .postprocessing = {task(), head(), parse_class_names(entry("names"))}};
    if (options.postprocessing.task == ModelTask::classify) adapt_for_classifier(options.input);
    if (options.postprocessing.head == Head::rt_detr) options.input.fit = Fit::stretch;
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

  void adapt_for_classifier(PreprocessingOptions& input) const {
    // YOLOv5 names no task, and normalises its classifiers' input as torchvision does.
    if (!entry("task").empty()) return;
    const Extent sides = size();
    if (sides.height != sides.width)
      fail_unsupported("YOLOv5 stretches a square crop to this size");
    input.preset = Preset::imagenet;
    input.crop_from = sides;
    input.interpolation = Interpolation::opencv_linear;
  }

  /// Older exports name no head. Their description is "Ultralytics NAME model trained on PATH".
  [[nodiscard]] bool is_rt_detr() const {
    if (!entry("head").empty()) return holds("head", "RTDETR");
    const std::string description = lower_case(entry("description"));
    return description.starts_with("ultralytics rtdetr") ||
           description.starts_with("ultralytics rt-detr");
  }

  [[nodiscard]] ModelTask task() const {
    const std::string_view word = entry("task");
    for (const ModelTask known : {ModelTask::classify, ModelTask::detect, ModelTask::segment,
                                  ModelTask::pose, ModelTask::obb, ModelTask::semantic}) {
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
    if (!finds_boxes(task())) return std::nullopt;
    if (is_rt_detr()) return Head::rt_detr;
    if (holds("end2end", "True") || holds("args", "'nms': True")) return Head::end_to_end;
    return std::nullopt;
  }

  /// The input's fixed sides, which `--shape` may have changed; or else the user's, or the
  /// export's.
  [[nodiscard]] Extent size() const {
    Extent size = plain_preprocessing(model_).size;
    if (size.height == 0) size.height = wanted_.height;
    if (size.width == 0) size.width = wanted_.width;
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
  Extent wanted_;
};

}  // namespace

bool apply_ultralytics_metadata(CompiledModel& model, Extent size,
                                std::vector<std::string>& notes) {
  const UltralyticsMetadata metadata(model, size);
  if (!metadata.is_present()) return false;
  try {
    apply_picture_options(metadata.options(), model, notes);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    notes.push_back(fmt::format("the Ultralytics metadata is not used: {}", error.what()));
    return true;
  }
  if (model.postprocessing.task == ModelTask::none) {
    notes.push_back(
        fmt::format("the outputs of the task '{}' are left as tensors", metadata.entry("task")));
  }
  return true;
}

}  // namespace tachy
