// A data set's ground truth: the class of each picture, or the objects in it, as the model numbers
// its classes.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datasets/data_listing.hpp"
#include "engine/picture_settings.hpp"
#include "pictures/mask.hpp"
#include "tachy/picture.hpp"

namespace tachy {

/// The model's classes, by the words that a data set may use for them.
class ClassIndex {
 public:
  explicit ClassIndex(const std::vector<std::string>& names);

  /// A whole name, or else its WordNet id or first synonym if that is one class's alone: the name
  /// "n01440764 tench, Tinca tinca" is also "n01440764" and "tench". Case and '_' for ' ' are free.
  [[nodiscard]] std::optional<std::int64_t> find(std::string_view name) const;

 private:
  std::map<std::string, std::optional<std::int64_t>> whole_;
  std::map<std::string, std::optional<std::int64_t>> partial_;
};

/// The sorted numbers of classes that a user gives by their names or numbers. Throws on others.
std::vector<std::int64_t> classes_named(std::span<const std::string> words,
                                        const std::vector<std::string>& names);

/// The model's class for each name of a data set, which need not count them as the model does.
/// Empty if no name contradicts their order.
std::vector<std::optional<std::int64_t>> match_names(const std::vector<std::string>& of_data_set,
                                                     const std::vector<std::string>& of_model);

/// The class of each label in the listing. Labels are names, or numbers from 0, or one folder per
/// class in sorted order, which adds a note and must contradict no name. Throws if an item has no
/// such label.
std::map<std::string, std::int64_t> classes_of_labels(const DataListing& listing,
                                                      const std::vector<std::string>& names,
                                                      std::int64_t classes,
                                                      std::vector<std::string>& notes);

/// A box as COCO writes it. In its terms and in doubles, an overlap that lies exactly on a
/// threshold falls on the same side as in pycocotools.
struct Region {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
};

inline Region region_of(const Box& box) {
  return {box.left, box.top, double{box.right} - box.left, double{box.bottom} - box.top};
}

struct LabelledObject {
  std::int64_t class_id = 0;
  Region box;
  bool is_crowd = false;  ///< What is found inside it counts neither for nor against.

  // Only what the model's task needs is read.
  std::vector<std::vector<Point>> outlines;  ///< Of a rotated box: one, with its four corners.
  std::optional<Mask> mask_by_columns;       ///< Instead of outlines, as COCO encodes a crowd.
  std::vector<Keypoint> keypoints;           ///< One that is not labelled has the score 0.
  std::optional<double> area;                ///< Of the object itself, in pixels.
};

struct ModelClasses {
  const std::vector<std::string>& names;
  std::int64_t count;  ///< 0 if it is unknown.
  ModelTask task = ModelTask::detect;
};

class ObjectLabels {
 public:
  ObjectLabels() = default;
  ObjectLabels(const ObjectLabels&) = delete;
  ObjectLabels& operator=(const ObjectLabels&) = delete;
  virtual ~ObjectLabels() = default;

  /// In the picture's pixels; `nullopt` if the picture is not part of the data set.
  [[nodiscard]] virtual std::optional<std::vector<LabelledObject>> objects_in(
      const std::filesystem::path& picture, Extent size) const = 0;

  /// What COCO's format for results calls a picture, as JSON, and a class.
  [[nodiscard]] virtual std::string image_id(const std::filesystem::path& picture) const = 0;
  [[nodiscard]] virtual std::optional<std::int64_t> category_id(std::int64_t class_id) const = 0;

  /// What a data set's YAML says of the key points' spread; empty if nothing.
  [[nodiscard]] virtual std::vector<double> sigmas() const { return {}; }
};

/// For labels that lack what the task is scored on. `found` completes "the labels hold".
[[noreturn]] void fail_other_task(ModelTask task, std::string_view found);

/// Where a picture's label file may be, most likely first: in `folder`; or else where its path has
/// one of `siblings` for "images".
std::vector<std::filesystem::path> places_of_labels(
    const std::filesystem::path& picture, const std::optional<std::filesystem::path>& folder,
    std::span<const std::string> siblings, std::string_view extension);

/// The first of them that exists, with its extension in either case.
std::optional<std::filesystem::path> first_existing(std::vector<std::filesystem::path> places);

/// Throws if pictures in different folders, as in two splits, would get the labels of one name.
/// `entry_of` identifies a picture's labels, and is empty if it has none.
void expect_own_labels(const DataListing& listing,
                       const std::function<std::string(const DataItem&)>& entry_of);

/// A text file for each picture: in `folder`, or else where the picture's path has "labels" for
/// "images", or beside it. A picture without one has no objects. Throws if none has one.
/// If the data set lists its classes in another order than the model, they are matched by name.
std::unique_ptr<ObjectLabels> open_yolo_labels(const DataListing& listing,
                                               const std::optional<std::filesystem::path>& folder,
                                               const ModelClasses& classes,
                                               std::vector<std::string>& notes);

/// Categories are matched to classes by name, or else by order if they are as many and that
/// contradicts no name.
std::unique_ptr<ObjectLabels> open_coco_labels(const DataListing& listing,
                                               const std::filesystem::path& file,
                                               const ModelClasses& classes,
                                               std::vector<std::string>& notes);

}  // namespace tachy
