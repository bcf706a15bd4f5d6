// Post-processing: from a model's outputs to predictions about a picture.
//
// A head is one way in which networks lay out their predictions. Each has a file in heads/ that
// fills in a `HeadReader`. The rest of this folder is the same for all of them:
//
//     when a model is built   picture_options   the user's word, and what metadata says
//                             graph_evidence    what the graph's last operators prove
//     for each run            output_format     which output to read, and with which head
//                             detections        candidates and NMS
//                             objects           the way back to the picture, for boxes, masks, key
//                                               points and angles
//
// An output that is read in the wrong layout still gives numbers. So a shape alone never chooses a
// task, and a head throws on values that contradict it.
//
// To add a detector's head, write its file, add it to `Head` with the word that engines store, and
// put its reader in the table of head.cpp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "pictures/mask.hpp"
#include "pictures/preprocessing.hpp"
#include "tachy/picture.hpp"

namespace tachy {

class Ancestry;

/// Which output holds the predictions, and in what form.
struct OutputFormat {
  ModelTask task = ModelTask::none;  ///< `detect` stands for every task that finds boxes.
  std::size_t output = 0;
  std::int64_t classes = 0;  ///< 0 where the boxes carry class numbers and there are no names.
  Head head = Head::yolov5;
  bool boxes_last = false;      ///< The last axis counts the boxes, and not their fields.
  bool channels_last = false;   ///< Of a semantic model's scores.
  bool is_multi_label = false;  ///< Classes' scores are independent, and need not sum to one.
  bool rests_on_shape = false;  ///< A detector whose head and classes nothing else has given.
};

constexpr bool finds_boxes(std::optional<ModelTask> task) {
  return task == ModelTask::detect || task == ModelTask::segment || task == ModelTask::pose ||
         task == ModelTask::obb;
}

enum class MaskResolution : std::uint8_t {
  none,
  picture,     ///< An object whose mask is then empty is dropped.
  prototypes,  ///< The model's own, over the whole input, as `yolo val` scores them.
};

/// Which predictions are wanted.
struct PredictionLimits {
  std::int64_t top = 5;
  float confidence = 0.25F;  ///< A box's score must be above it.
  float iou = 0.45F;         ///< A box that overlaps a better one of its class by more is dropped.
  std::int64_t most_boxes = 300;
  bool every_class = false;  ///< A box comes once for each class that it scores high enough in.
  std::optional<std::int64_t> most_candidates;  ///< Before NMS.
  bool clips = true;                            ///< Boxes and key points, to the picture.
  MaskResolution masks = MaskResolution::none;
  std::vector<std::int64_t> classes;  ///< Sorted; empty for all.

  [[nodiscard]] bool wants(std::int64_t class_id) const {
    return classes.empty() || std::ranges::binary_search(classes, class_id);
  }
};

struct TaskResult {
  OutputFormat format;
  ModelTask task = ModelTask::none;     ///< As the user knows it.
  std::vector<Prediction> predictions;  ///< Best first, and without `mask`.
  std::vector<Mask> masks;              ///< One for each prediction, or none at all.
};

/// An output that a head might read.
struct HeadQuery {
  const Postprocessing& settings;
  std::span<const Shape> outputs;  ///< All of the model's, for a head that reads several.
  std::size_t output;
  Extent input;  ///< Of the picture's tensor; zero if that is not known.

  [[nodiscard]] const Shape& shape() const { return outputs[output]; }
  [[nodiscard]] std::int64_t named_classes() const { return std::ssize(settings.class_names); }
};

/// One picture's outputs, which the head has matched.
struct HeadInput {
  const Postprocessing& settings;
  std::span<const Tensor> outputs;
  const OutputFormat& format;
  const LetterboxTransform& transform;
  const PredictionLimits& limits;
};

struct HeadReader {
  std::string_view fields;          ///< Of one box, for a user who must name the head.
  bool needs_nms = false;           ///< It gives an object many boxes.
  bool is_letterboxed = false;      ///< Such networks are trained on letterboxed pictures.
  bool has_further_fields = false;  ///< Mask coefficients, key points or an angle may end a row.
  bool mixes_pictures = false;      ///< The rows of a whole batch are in one list.

  /// `nullopt` if the output cannot have this layout. The caller sets `output` and `head`.
  std::optional<OutputFormat> (*match)(const HeadQuery&);

  /// Whether this node ends the head's own decoding. Null if no operators prove the head.
  bool (*ends_graph)(const Ancestry&, const Node* last) = nullptr;

  /// Whether the graph's inputs and outputs are known to be this head's. Null if none are.
  bool (*has_ports)(const Graph&) = nullptr;

  /// Fills in the predictions, in the picture's pixels and without names, and any masks.
  TaskResult (*predict)(const HeadInput&);
};

extern const HeadReader classifier_head;
extern const HeadReader semantic_head;
extern const HeadReader yolov5_head;
extern const HeadReader yolov8_head;
extern const HeadReader end_to_end_head;
extern const HeadReader rt_detr_head;
extern const HeadReader yolox_head;
extern const HeadReader deepstream_head;
extern const HeadReader yolov7_head;
extern const HeadReader paddle_head;
extern const HeadReader separate_head;
extern const HeadReader tensorflow_head;
extern const HeadReader yolo_nas_head;
extern const HeadReader detr_head;
extern const HeadReader deformable_detr_head;

const HeadReader& reader_of(Head head);

/// All of the detectors' heads.
std::vector<Head> detector_heads();

inline bool needs_nms(Head head) { return reader_of(head).needs_nms; }

/// How far an 8-bit output from 0 to 1 may be off: a few of its steps.
inline constexpr float score_rounding = 0.02F;

/// Throws unless it is from 0 to 1, but for that rounding.
void expect_score(float score);

[[noreturn]] void fail_nan();

/// `sign` is the value that contradicts the head.
[[noreturn]] void fail_layout(std::string_view sign);

}  // namespace tachy
