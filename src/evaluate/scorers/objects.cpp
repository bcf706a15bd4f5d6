// The mAP of boxes, upright or rotated, and beside it that of masks or key points.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "evaluate/average_precision.hpp"
#include "evaluate/coco_results.hpp"
#include "evaluate/label_masks.hpp"
#include "evaluate/scorers/task_scorer.hpp"
#include "evaluate/similarity.hpp"
#include "pictures/drawing/drawing.hpp"
#include "tasks/class_names.hpp"

namespace tachy {
namespace {

/// For a head whose rows carry class numbers: without names, only its boxes show what classes it
/// has.
constexpr std::string_view names_hint = "set 'names' to the model's classes";

using Objects = std::vector<LabelledObject>;

std::vector<GroundTruth> ground_truth_of(const Objects& objects) {
  std::vector<GroundTruth> truths(objects.size());
  std::ranges::transform(objects, truths.begin(), [](const LabelledObject& each) {
    return GroundTruth{each.class_id, each.is_crowd, each.is_crowd};
  });
  return truths;
}

/// `yolo val` scores in the input's pixels, which its letterbox's rounding stretches a little in
/// height.
double stretch_of(const LetterboxTransform& transform) {
  const double ratio = static_cast<double>(transform.resized.height * transform.picture.width) /
                       static_cast<double>(transform.resized.width * transform.picture.height);
  return std::abs(ratio - 1) < 0.01 ? ratio : 1;
}

Similarity similarity_of_rotated_boxes(std::span<const Prediction> found, const Objects& objects,
                                       double stretch) {
  std::vector<BoxGaussian> shapes;
  shapes.reserve(found.size() + objects.size());
  for (const Prediction& each : found) {
    RotatedBox box = rotated(each.box.value_or(Box{}), each.angle.value_or(0));
    box.centre.y *= stretch;
    box.height *= stretch;
    shapes.emplace_back(box);
  }
  for (const LabelledObject& each : objects) {
    std::vector<Point> corners = each.outlines.front();
    for (Point& corner : corners) corner.y *= stretch;
    shapes.emplace_back(rotated_box_around(corners));
  }
  return [shapes = std::move(shapes), first = found.size()](std::size_t ours, std::size_t theirs) {
    return probabilistic_iou(shapes[ours], shapes[first + theirs]);
  };
}

struct Mistakes {
  std::int64_t missed = 0;
  std::int64_t wrong = 0;
};

/// Of the predictions that `run` would show, each takes the free object of any class that it
/// overlaps most.
Mistakes add_to_confusion(std::span<const Prediction> found, const Objects& objects,
                          const Similarity& similarity, Confusion& confusion) {
  constexpr double least_overlap = 0.45;
  Mistakes mistakes;
  std::vector<std::int64_t> taken_for(objects.size(), background_class);
  for (std::size_t ours = 0;
       ours < found.size() && found[ours].score > PredictionLimits().confidence; ++ours) {
    std::optional<std::size_t> best;
    double most = least_overlap;
    bool is_in_crowd = false;
    for (std::size_t theirs = 0; theirs < objects.size(); ++theirs) {
      const double overlap = taken_for[theirs] == background_class ? similarity(ours, theirs) : 0;
      is_in_crowd |= objects[theirs].is_crowd && overlap > least_overlap;
      if (objects[theirs].is_crowd || overlap <= most) continue;
      most = overlap;
      best = theirs;
    }
    if (best) {
      taken_for[*best] = found[ours].class_id;
    } else if (!is_in_crowd) {
      ++confusion[{background_class, found[ours].class_id}];
      ++mistakes.wrong;
    }
  }
  for (std::size_t index = 0; index < objects.size(); ++index) {
    if (objects[index].is_crowd) continue;
    ++confusion[{objects[index].class_id, taken_for[index]}];
    if (taken_for[index] != objects[index].class_id)
      ++(taken_for[index] == background_class ? mistakes.missed : mistakes.wrong);
  }
  return mistakes;
}

Picture draw_objects(const ScoredSample& scored, const Picture& picture, const Objects& objects,
                     ModelTask task) {
  TaskResult shown;
  for (const LabelledObject& object : objects) {
    const auto [left, top, width, height] = object.box;
    const RotatedBox box = task == ModelTask::obb
                               ? rotated_box_around(object.outlines.front())
                               : RotatedBox{{left + width / 2, top + height / 2}, width, height};
    shown.predictions.push_back({.class_id = object.class_id,
                                 .name = name_of_class(scored.names, object.class_id),
                                 .box = unrotated(box),
                                 .keypoints = object.keypoints});
    if (task == ModelTask::obb) shown.predictions.back().angle = static_cast<float>(box.angle);
    if (task == ModelTask::segment)
      shown.masks.push_back(mask_in_picture(object, scored.sample.transform.picture));
  }
  return draw(picture, shown.predictions, shown.masks, Captions::names);
}

class ObjectScorer final : public TaskScorer {
 public:
  explicit ObjectScorer(const ScoringContext& context)
      : options_(context.options),
        task_(context.classes.task),
        classes_(context.classes.count),
        boxes_(options_.protocol),
        // pycocotools scores 20 people in a picture.
        further_(options_.protocol, task_ == ModelTask::pose ? 20 : 100) {
    std::error_code missing;
    const std::optional<std::filesystem::path>& place = options_.labels;
    labels_ = place && !is_directory(*place, missing)
                  ? open_coco_labels(context.listing, *place, context.classes, context.notes)
                  : open_yolo_labels(context.listing, place, context.classes, context.notes);
    sigmas_ = labels_->sigmas();
    if (options_.detections) results_.emplace(*options_.detections);
  }

  void add(const ScoredSample& scored) override {
    const std::string& path = scored.sample.item->path;
    std::optional<Objects> objects = labels_->objects_in(path, scored.sample.transform.picture);
    if (!objects) return;
    ++samples_;
    std::erase_if(*objects, [&](const LabelledObject& each) {
      return !options_.limits.wants(each.class_id) ||
             (each.is_crowd && options_.protocol == Protocol::ultralytics);
    });
    const TaskResult found = scored.predict(options_.limits);
    Similarity overlap = [&](std::size_t ours, std::size_t theirs) {
      return box_similarity(found.predictions[ours].box.value_or(Box{}), (*objects)[theirs]);
    };
    if (task_ == ModelTask::obb) {
      overlap = similarity_of_rotated_boxes(found.predictions, *objects,
                                            stretch_of(scored.sample.transform));
    }
    boxes_.add(ground_truth_of(*objects), found.predictions, overlap);
    with_context([&] { return path; },
                 [&] {
                   check_classes(found.predictions);
                   if (task_ == ModelTask::segment)
                     add_masks(found, *objects, scored.sample.transform);
                   if (task_ == ModelTask::pose) add_keypoints(found.predictions, *objects);
                 });
    offer_picture(scored, *objects,
                  add_to_confusion(found.predictions, *objects, overlap, confusion_));
    if (!results_) return;
    results_->add(
        path,
        options_.protocol == Protocol::coco ? found : scored.predict(in_picture(options_.limits)),
        *labels_);
  }

  Accuracy finish() override {
    const std::vector<ClassPrecision> boxes = boxes_.by_class();
    if (boxes.empty())
      fail_invalid("the labels hold no objects of the classes to score, so there is no mAP");
    if (const std::int64_t id = boxes.back().class_id; classes_ == 0 && id > highest_class_) {
      fail_invalid("the labels have class {}, but nothing shows that the model has it; {}", id,
                   names_hint);
    }
    Accuracy accuracy{task_, samples_, metrics_of(task_), "objects", {}, confusion_, worst_.all()};
    const std::vector<ClassPrecision> further = further_.by_class();
    const bool has_further = task_ == ModelTask::segment || task_ == ModelTask::pose;
    if (has_further && further.empty())
      fail_invalid("no object has a labelled key point, so there is no mAP");
    std::vector<double> values;
    if (has_further)
      values = {mean_of(further, &ClassPrecision::at_50_95),
                mean_of(further, &ClassPrecision::at_50)};
    for (const auto member : {&ClassPrecision::at_50_95, &ClassPrecision::at_50,
                              &ClassPrecision::precision, &ClassPrecision::recall}) {
      values.push_back(mean_of(boxes, member));
    }
    for (std::size_t index = 0; index < values.size(); ++index)
      accuracy.metrics[index].value = values[index];
    for (const ClassPrecision& each : boxes) accuracy.classes.push_back(row_for(each, further));
    if (results_) results_->commit();
    return accuracy;
  }

 private:
  static double mean_of(std::span<const ClassPrecision> classes, double ClassPrecision::* member) {
    double sum = 0;
    for (const ClassPrecision& each : classes) sum += each.*member;
    return 100 * sum / static_cast<double>(classes.size());
  }

  static PredictionLimits in_picture(PredictionLimits limits) {
    limits.clips = true;
    limits.masks = MaskResolution::picture;
    return limits;
  }

  /// Its curve is that of the task's own metric.
  [[nodiscard]] ClassAccuracy row_for(const ClassPrecision& boxes,
                                      std::span<const ClassPrecision> further) const {
    ClassAccuracy row{boxes.class_id,
                      boxes.objects,
                      {{"precision", "precision", 100 * boxes.precision},
                       {"recall", "recall", 100 * boxes.recall},
                       {"ap50", "AP50", 100 * boxes.at_50},
                       {"ap50_95", "AP50-95", 100 * boxes.at_50_95}},
                      {boxes.curve.begin(), boxes.curve.end()}};
    if (further.empty()) return row;
    const auto found = std::ranges::find(further, boxes.class_id, &ClassPrecision::class_id);
    const ClassPrecision own = found == further.end() ? ClassPrecision{} : *found;
    const std::string kind = task_ == ModelTask::pose ? "pose" : "mask";
    row.metrics.push_back({kind + "_ap50", kind + " AP50", 100 * own.at_50});
    row.metrics.push_back({kind + "_ap50_95", kind + " AP50-95", 100 * own.at_50_95});
    row.curve.assign(own.curve.begin(), own.curve.end());
    return row;
  }

  void check_classes(std::span<const Prediction> predictions) {
    for (const Prediction& found : predictions) {
      highest_class_ = std::max(highest_class_, found.class_id);
      if (classes_ == 0 && !labels_->category_id(found.class_id)) {
        fail_invalid("the model gives class {}, but the labels have fewer categories; {}",
                     found.class_id, names_hint);
      }
    }
  }

  void add_masks(const TaskResult& found, const Objects& objects,
                 const LetterboxTransform& transform) {
    std::vector<Mask> masks;
    if (options_.protocol == Protocol::coco) {
      for (const LabelledObject& object : objects)
        masks.push_back(mask_in_picture(object, transform.picture));
    } else if (!found.masks.empty()) {
      masks = masks_in_prototypes(objects, transform, found.masks.front().size);
    }
    further_.add(
        ground_truth_of(objects), found.predictions, [&](std::size_t ours, std::size_t theirs) {
          return mask_similarity(found.masks[ours], masks[theirs], objects[theirs].is_crowd);
        });
  }

  void add_keypoints(std::span<const Prediction> found, const Objects& objects) {
    std::vector<GroundTruth> truths = ground_truth_of(objects);
    std::vector<bool> has_points(objects.size());
    for (std::size_t index = 0; index < objects.size(); ++index) {
      const std::vector<Keypoint>& points = objects[index].keypoints;
      if (!found.empty() && points.size() != found.front().keypoints.size()) {
        fail_invalid(
            "the model gives {} key points, but an object is labelled with {}; are these labels of "
            "another task?",
            found.front().keypoints.size(), points.size());
      }
      if (sigmas_.empty()) sigmas_ = usual_sigmas(points.size());
      if (sigmas_.size() != points.size())
        fail_invalid("expected {} key points, found an object with {}", sigmas_.size(),
                     points.size());
      has_points[index] =
          std::ranges::any_of(points, [](const Keypoint& point) { return point.score > 0; });
      // COCO ignores an object without points, where Ultralytics counts it as missed.
      truths[index].is_ignored |= !has_points[index] && options_.protocol == Protocol::coco;
    }
    further_.add(truths, found, [&](std::size_t ours, std::size_t theirs) {
      if (!has_points[theirs] && !truths[theirs].is_ignored) return 0.0;
      return keypoint_similarity(found[ours].keypoints, objects[theirs], sigmas_);
    });
  }

  void offer_picture(const ScoredSample& scored, const Objects& objects, Mistakes mistakes) {
    const auto badness = static_cast<double>(mistakes.missed + mistakes.wrong);
    const std::optional<Picture>& picture = scored.sample.picture;
    if (!picture || !worst_.would_keep(badness)) return;
    PredictionLimits limits = in_picture(options_.limits);
    limits.confidence = std::max(limits.confidence, PredictionLimits().confidence);
    const TaskResult shown = scored.predict(limits);
    worst_.add({badness, scored.sample.item->path,
                fmt::format("{} missed, {} wrong", mistakes.missed, mistakes.wrong),
                thumbnail_of(draw_objects(scored, *picture, objects, task_)),
                thumbnail_of(draw(*picture, shown.predictions, shown.masks))});
  }

  const ScoringOptions& options_;
  ModelTask task_;
  std::int64_t classes_;
  std::unique_ptr<ObjectLabels> labels_;
  std::vector<double> sigmas_;
  AveragePrecision boxes_;
  AveragePrecision further_;  ///< Of masks or key points.
  std::int64_t samples_ = 0;
  std::int64_t highest_class_ = -1;  ///< Among the boxes that the model has given.
  Confusion confusion_;
  WorstPictures worst_;
  std::optional<CocoResults> results_;
};

}  // namespace

std::unique_ptr<TaskScorer> make_object_scorer(const ScoringContext& context) {
  return std::make_unique<ObjectScorer>(context);
}

}  // namespace tachy
