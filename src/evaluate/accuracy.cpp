#include "evaluate/accuracy.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "evaluate/scorers/task_scorer.hpp"
#include "pictures/picture_file.hpp"
#include "tasks/class_names.hpp"

namespace tachy {

std::span<const std::string_view> words_for(Protocol) {
  static constexpr std::array<std::string_view, 2> words{"coco", "ultralytics"};
  return words;
}

std::vector<Metric> metrics_of(ModelTask task) {
  if (task == ModelTask::classify) return {{"top1", "top-1"}, {"top5", "top-5"}};
  if (task == ModelTask::semantic) return {{"miou", "mIoU"}, {"pixel_accuracy", "pixel accuracy"}};
  std::vector<Metric> metrics;
  if (task == ModelTask::segment)
    metrics = {{"mask_map50_95", "mask mAP50-95"}, {"mask_map50", "mask mAP50"}};
  if (task == ModelTask::pose)
    metrics = {{"pose_map50_95", "pose mAP50-95"}, {"pose_map50", "pose mAP50"}};
  const std::string lead = metrics.empty() ? "" : "box ";
  metrics.insert(metrics.end(), {{"map50_95", lead + "mAP50-95"},
                                 {"map50", lead + "mAP50"},
                                 {"precision", lead + "precision"},
                                 {"recall", lead + "recall"}});
  return metrics;
}

PredictionLimits scoring_limits(std::optional<ModelTask> task, Protocol protocol) {
  if (protocol == Protocol::coco || task == ModelTask::semantic) {
    return {.confidence = 0.001F, .iou = 0.6F, .masks = MaskResolution::picture};
  }
  return {.confidence = task == ModelTask::obb ? 0.01F : 0.001F,
          .iou = 0.7F,
          .every_class = true,
          .most_candidates = 30000,
          .clips = false,
          .masks = MaskResolution::prototypes};
}

TaskResult ScoredSample::predict(const PredictionLimits& limits,
                                 const std::optional<LetterboxTransform>& transform) const {
  TaskResult result = with_context(
      [&] { return sample.item->path; },
      [&] { return postprocess(settings, outputs, transform.value_or(sample.transform), limits); });
  for (Prediction& each : result.predictions) each.name = name_of_class(names, each.class_id);
  return result;
}

Scorer::Scorer(Postprocessing settings, const DataListing& listing, ScoringOptions options)
    : settings_(std::move(settings)),
      names_(settings_.class_names),
      listing_(listing),
      options_(std::move(options)) {
  expect_task(settings_);
  if (names_.empty() && listing.data_set) names_ = listing.data_set->names;
  if (settings_.task == ModelTask::obb && options_.protocol == Protocol::coco) {
    fail_invalid("COCO's protocol has no rotated boxes; leave --protocol out");
  }
  const auto is_video = [](const DataItem& item) {
    return kind_of_file(item.path) == FileKind::video;
  };
  if (const auto video = std::ranges::find_if(listing.items, is_video);
      video != listing.items.end()) {
    fail_invalid("{}: a video's frames have no labels; score pictures", video->path);
  }
}

Scorer::~Scorer() = default;

void Scorer::add(const Batch& batch, std::span<const Tensor> outputs) {
  for (std::int64_t slot = 0; slot < std::ssize(batch.samples); ++slot) {
    const Sample& sample = batch.samples[static_cast<std::size_t>(slot)];
    if (std::exchange(latest_, sample.item) == sample.item) {
      fail_invalid("{}: the file holds several samples, but can have only one label",
                   sample.item->path);
    }
    const ScoredSample scored{sample, outputs_of_sample(outputs, slot, batch.size), settings_,
                              names_};
    if (!task_) {
      format_ = scored.predict({}).format;
      const ScoringContext context{
          listing_,
          {settings_.class_names, format_.classes, settings_.task.value_or(format_.task)},
          options_,
          notes_};
      if (format_.task == ModelTask::detect) {
        task_ = make_object_scorer(context);
      } else {
        task_ = format_.task == ModelTask::classify ? make_class_scorer(context)
                                                    : make_pixel_scorer(context);
      }
    }
    task_->add(scored);
  }
}

Accuracy Scorer::finish() && { return task_->finish(); }

}  // namespace tachy
