// The mean, over the classes that the labels have, of each one's IoU in all pictures together.
#include <algorithm>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "datasets/class_maps.hpp"
#include "evaluate/scorers/task_scorer.hpp"
#include "pictures/drawing/drawing.hpp"
#include "tasks/class_names.hpp"

namespace tachy {
namespace {

/// As `yolo val` has it: resized to the nearest pixel, and with the padding ignored.
Tensor labels_in_input(const Tensor& labels, const LetterboxTransform& transform) {
  const auto& [picture, input, resized, top, left, stated_side] = transform;
  Tensor result(DataType::uint16, {input.height, input.width});
  const std::span<const std::uint16_t> source = labels.values<std::uint16_t>();
  std::uint16_t* target = result.mutable_values<std::uint16_t>().data();
  for (std::int64_t y = -top; y < input.height - top; ++y) {
    for (std::int64_t x = -left; x < input.width - left; ++x) {
      const bool is_inside = y >= 0 && y < resized.height && x >= 0 && x < resized.width;
      *target++ = is_inside ? source[y * picture.height / resized.height * picture.width +
                                     x * picture.width / resized.width]
                            : ClassMaps::no_class;
    }
  }
  return result;
}

/// Calls `visit(class, begin, end)` for each stretch of one class.
template <class Visit>
void for_each_stretch(std::span<const std::uint16_t> labels, std::int64_t begin, std::int64_t end,
                      const Visit& visit) {
  for (std::int64_t next = begin; begin < end; begin = next) {
    while (next < end && labels[next] == labels[begin]) ++next;
    if (labels[begin] != ClassMaps::no_class) visit(labels[begin], begin, next);
  }
}

Picture draw_labels(const ScoredSample& scored, const Picture& picture, const Tensor& labels) {
  std::map<std::int64_t, Mask> by_class;
  const std::span<const std::uint16_t> values = labels.values<std::uint16_t>();
  for_each_stretch(values, 0, std::ssize(values),
                   [&](std::int64_t id, std::int64_t begin, std::int64_t end) {
                     by_class.try_emplace(id, Mask{scored.sample.transform.picture})
                         .first->second.add_run(0, begin, end);
                   });
  TaskResult shown;
  for (auto& [id, mask] : by_class) {
    shown.predictions.push_back({id, name_of_class(scored.names, id)});
    shown.masks.push_back(std::move(mask));
  }
  return draw(picture, shown.predictions, shown.masks, Captions::names);
}

class PixelScorer final : public TaskScorer {
 public:
  explicit PixelScorer(const ScoringContext& context)
      : options_(context.options),
        labels_(context.listing, options_.labels, context.classes, context.notes),
        skips_background_(options_.protocol == Protocol::ultralytics &&
                          context.classes.names.size() == 2 &&
                          context.classes.names.front() == "background") {}

  void add(const ScoredSample& scored) override {
    const LetterboxTransform& transform = scored.sample.transform;
    const std::optional<Tensor> labels = labels_.read(scored.sample.item->path, transform.picture);
    if (!labels) return;
    ++samples_;
    const PredictionLimits every_class{.masks = MaskResolution::picture};
    const Extent input = transform.input;
    const double wrong = options_.protocol == Protocol::coco
                             ? count(*labels, scored.predict(every_class))
                             : count(labels_in_input(*labels, transform),
                                     scored.predict(every_class, {{input, input, input}}));
    const std::optional<Picture>& picture = scored.sample.picture;
    if (!picture || !worst_.would_keep(wrong)) return;
    const TaskResult shown = scored.predict(every_class);
    worst_.add({wrong, scored.sample.item->path,
                fmt::format("{:.1f}% of the pixels are wrong", wrong),
                thumbnail_of(draw_labels(scored, *picture, *labels)),
                thumbnail_of(draw(*picture, shown.predictions, shown.masks, Captions::names))});
  }

  Accuracy finish() override {
    std::map<std::int64_t, std::int64_t> labelled;
    std::map<std::int64_t, std::int64_t> predicted;
    std::map<std::int64_t, std::int64_t> right;
    for (const auto& [classes, pixels] : confusion_) {
      labelled[classes.first] += pixels;
      predicted[classes.second] += pixels;
      if (classes.first == classes.second) right[classes.first] = pixels;
    }
    Accuracy accuracy{
        ModelTask::semantic, samples_,    metrics_of(ModelTask::semantic), "pixels", {},
        confusion_,          worst_.all()};
    std::int64_t all = 0;
    std::int64_t all_right = 0;
    for (const auto& [id, pixels] : labelled) {
      all += pixels;
      all_right += right[id];
      if (id == 0 && skips_background_) continue;
      const double iou = percent_of(right[id], pixels + predicted[id] - right[id]);
      accuracy.classes.push_back(
          {id,
           pixels,
           {{"iou", "IoU", iou}, {"pixel_accuracy", "accuracy", percent_of(right[id], pixels)}}});
      accuracy.metrics[0].value += iou;
    }
    if (accuracy.classes.empty())
      fail_invalid("the labels give no pixel a class, so there is no mIoU");
    accuracy.metrics[0].value /= static_cast<double>(accuracy.classes.size());
    accuracy.metrics[1].value = percent_of(all_right, all);
    return accuracy;
  }

 private:
  /// Gives the percentage of wrong pixels.
  double count(const Tensor& labels, const TaskResult& found) {
    const std::span<const std::uint16_t> values = labels.values<std::uint16_t>();
    std::int64_t all = 0;
    std::int64_t wrong = 0;
    const auto count_mask = [&](std::int64_t predicted, const Mask& mask) {
      const auto count_stretch = [&](std::int64_t truth, std::int64_t begin, std::int64_t end) {
        if (!options_.limits.wants(truth)) return;
        confusion_[{truth, predicted}] += end - begin;
        all += end - begin;
        wrong += truth == predicted ? 0 : end - begin;
      };
      for (std::size_t edge = 0; edge < mask.edges.size(); edge += 2) {
        for_each_stretch(values, mask.edges[edge], mask.edges[edge + 1], count_stretch);
      }
    };
    // A crop leaves pixels without a prediction.
    std::vector<std::int32_t> rest{0};
    for (std::size_t index = 0; index < found.masks.size(); ++index) {
      count_mask(found.predictions[index].class_id, found.masks[index]);
      rest.insert(rest.end(), found.masks[index].edges.begin(), found.masks[index].edges.end());
    }
    count_mask(background_class,
               mask_of_edges({labels.shape()[0], labels.shape()[1]}, std::move(rest)));
    return percent_of(wrong, all);
  }

  const ScoringOptions& options_;
  ClassMaps labels_;
  bool skips_background_;  ///< Ultralytics scores a model of one class on that class alone.
  std::int64_t samples_ = 0;
  Confusion confusion_;
  WorstPictures worst_;
};

}  // namespace

std::unique_ptr<TaskScorer> make_pixel_scorer(const ScoringContext& context) {
  return std::make_unique<PixelScorer>(context);
}

}  // namespace tachy
