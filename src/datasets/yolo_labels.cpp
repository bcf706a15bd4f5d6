#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "datasets/labels.hpp"
#include "pictures/picture_file.hpp"
#include "tasks/class_names.hpp"

namespace tachy {
namespace {

namespace fs = std::filesystem;

/// From a centre and a size, or from the points of an outline.
Region yolo_box(std::span<const double> numbers, Extent size) {
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  double left = numbers[0] - numbers[2] / 2;
  double right = numbers[0] + numbers[2] / 2;
  double top = numbers[1] - numbers[3] / 2;
  double bottom = numbers[1] + numbers[3] / 2;
  if (numbers.size() > 4) {
    left = right = numbers[0];
    top = bottom = numbers[1];
    for (std::size_t index = 2; index < numbers.size(); index += 2) {
      left = std::min(left, numbers[index]);
      right = std::max(right, numbers[index]);
      top = std::min(top, numbers[index + 1]);
      bottom = std::max(bottom, numbers[index + 1]);
    }
  } else if (numbers[2] < 0 || numbers[3] < 0) {
    fail_invalid("a box cannot have a negative width or height");
  }
  return {left * width, top * height, (right - left) * width, (bottom - top) * height};
}

/// What a data set's YAML, or a labelling tool's classes.txt, says of the labels.
std::optional<DataSet> read_description(const fs::path& file) {
  if (!is_yaml(file) && file.filename() != "classes.txt") return std::nullopt;
  try {
    if (!is_yaml(file)) return DataSet{file, read_class_names(file).names};
    DataSet data_set = read_data_set(file);
    return data_set.names.empty() ? std::nullopt : std::optional(std::move(data_set));
  } catch (const Error& error) {
    // A file of another name may be about something else.
    if (!blames_input(error) || file.stem() == "data") throw;
    return std::nullopt;
  }
}

/// Whether the folder is a part of a data set, as in labels/val and valid/labels.
bool is_inside_data_set(const fs::path& folder) {
  const std::string name = lower_case(folder.filename().string());
  return name == "labels" || name == "images" || name.starts_with("train") ||
         name.starts_with("val") || name == "test" || folder.parent_path().filename() == "labels";
}

/// The nearest one, from a label file's folder up to the top of its data set.
std::optional<DataSet> description_for(const fs::path& label_file) {
  for (fs::path folder = absolute(label_file).lexically_normal().parent_path();;
       folder = folder.parent_path()) {
    std::optional<DataSet> found;
    std::error_code failure;
    fs::directory_iterator entry(folder, failure);
    for (; !failure && entry != fs::directory_iterator(); entry.increment(failure)) {
      const std::optional<DataSet> next = read_description(entry->path());
      if (!next) continue;
      if (found && found->names != next->names) {
        fail_invalid("'{}' and '{}' list different classes; keep only that of these labels there",
                     found->file.string(), next->file.string());
      }
      if (!found || next->point_fields) found = next;
    }
    if (found || !is_inside_data_set(folder)) return found;
  }
}

/// Whether rows hold key points after a box, or an outline. One row can pass for either, but those
/// of key points are all of one length and form.
class KeyPointEvidence {
 public:
  void add(std::string_view line) {
    std::vector<double> row;
    for (const std::string_view field : split_fields(line.substr(0, line.find('#')), " \t")) {
      row.push_back(number_in<double>(field).value_or(-1));
    }
    if (rows_++ == 0) length_ = row.size();
    may_be_triples_ &= row.size() == length_ && length_ > 5 && length_ % 3 == 2;
    // Rotated boxes are outlines of one length too, with four points.
    may_be_pairs_ &= row.size() == length_ && length_ > 9 && length_ % 2 == 1;
    for (std::size_t at = 7; may_be_triples_ && at < length_; at += 3) {
      may_be_triples_ = row[at] == 0 || row[at] == 1 || row[at] == 2;
    }
    for (std::size_t at = 5; may_be_pairs_ && at < length_; ++at) {
      const std::size_t axis = (at - 5) % 2;
      may_be_pairs_ = row[at] == 0 || std::abs(row[at] - row[1 + axis]) <= row[3 + axis];
    }
  }

  [[nodiscard]] bool is_open() const { return may_be_triples_ || may_be_pairs_; }

  /// Every third number after the box is a visibility.
  [[nodiscard]] bool shows_points() const { return rows_ > 0 && may_be_triples_; }

  /// The points lie near the box, as those of an outline may by chance.
  [[nodiscard]] bool suggests_points() const { return rows_ > 1 && may_be_pairs_; }

 private:
  std::size_t rows_ = 0;
  std::size_t length_ = 0;
  bool may_be_triples_ = true;
  bool may_be_pairs_ = true;
};

class YoloLabels final : public ObjectLabels {
 public:
  YoloLabels(std::optional<fs::path> folder, const ModelClasses& classes)
      : folder_(std::move(folder)), classes_(classes.count), task_(classes.task) {}

  /// Where it may be, most likely first.
  [[nodiscard]] std::vector<fs::path> places_for(const fs::path& picture) const {
    std::vector<fs::path> places =
        places_of_labels(picture, folder_, std::array{std::string("labels")}, ".txt");
    if (!folder_) places.push_back(absolute(picture).lexically_normal().replace_extension(".txt"));
    return places;
  }

  [[nodiscard]] std::optional<fs::path> file_for(const fs::path& picture) const {
    return first_existing(places_for(picture));
  }

  /// The labels count the classes as the data set lists them, which need not be as the model does.
  void match_classes(const DataSet& description, const std::vector<std::string>& names,
                     std::vector<std::string>& notes) {
    description_ = description;
    matches_ = match_names(description.names, names);
    if (matches_.empty()) return;
    notes.push_back(fmt::format("the classes of '{}' are matched to the model's by name",
                                description.file.string()));
  }

  void find_key_points(const DataListing& listing, const std::optional<DataSet>& description) {
    if (description) point_fields_ = description->point_fields;
    if (point_fields_) return;
    KeyPointEvidence evidence;
    for (const DataItem& item : listing.items) {
      if (!evidence.is_open()) return;
      if (const std::optional<fs::path> file = file_for(item.path)) {
        for_each_line(*file, [&](std::string_view line, std::size_t) { evidence.add(line); });
      }
    }
    if (evidence.shows_points()) point_fields_ = 3;
    if (point_fields_ || task_ == ModelTask::pose || !evidence.suggests_points()) return;
    if (description && is_yaml(description->file)) return;
    fail_invalid(
        "the labels may be boxes with key points, or outlines; put a data.yaml beside them that "
        "has 'names', and 'kpt_shape' if they are key points");
  }

  [[nodiscard]] std::optional<std::vector<LabelledObject>> objects_in(const fs::path& picture,
                                                                      Extent size) const override {
    std::vector<LabelledObject> objects;
    const std::optional<fs::path> file = file_for(picture);
    if (!file) return objects;
    // Merged data sets repeat rows. Ultralytics counts each once, and compares them as floats.
    std::set<std::vector<float>> seen;
    for_each_line(*file, [&](std::string_view line, std::size_t) {
      const std::vector<double> numbers = numbers_of(line);
      LabelledObject object = parse(numbers, size);
      const auto [left, top, width, height] = object.box;
      const std::vector<double> key = task_ == ModelTask::detect
                                          ? std::vector{numbers.front(), left, top, width, height}
                                          : numbers;
      if (seen.emplace(key.begin(), key.end()).second) objects.push_back(std::move(object));
    });
    return objects;
  }

  [[nodiscard]] std::string image_id(const fs::path& picture) const override {
    const std::string stem = picture.stem().string();
    if (const auto number = number_in<std::int64_t>(stem)) return std::to_string(*number);
    return nlohmann::json(stem).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }

  [[nodiscard]] std::optional<std::int64_t> category_id(std::int64_t class_id) const override {
    if (matches_.empty()) return class_id;
    const auto found = std::ranges::find(matches_, std::optional(class_id));
    if (found == matches_.end()) return std::nullopt;
    return found - matches_.begin();
  }

  [[nodiscard]] std::vector<double> sigmas() const override { return description_.sigmas; }

 private:
  [[nodiscard]] std::int64_t model_class(std::size_t id) const {
    if (matches_.empty()) return static_cast<std::int64_t>(id);
    if (const std::optional<std::int64_t> match = matches_[id]) return *match;
    fail_invalid(
        "'{}' lists the classes in another order than the model, which has no '{}'; give the class "
        "the model's name for it there",
        description_.file.string(), description_.names[id]);
  }

  static std::vector<double> numbers_of(std::string_view line) {
    std::vector<double> numbers;
    for (const std::string_view field : split_fields(line.substr(0, line.find('#')), " \t")) {
      const std::optional<double> number = number_in<double>(field);
      if (!number) fail_invalid("expected numbers such as 0.25 between spaces, found '{}'", field);
      numbers.push_back(*number);
    }
    return numbers;
  }

  /// `numbers` follow the class.
  void add_for_task(std::span<const double> numbers, Extent size, LabelledObject& object) const {
    if (task_ == ModelTask::detect) return;
    if (numbers.size() == 4) fail_other_task(task_, "only boxes");
    const auto point_at = [&](std::size_t at) {
      return Point{numbers[at] * static_cast<double>(size.width),
                   numbers[at + 1] * static_cast<double>(size.height)};
    };
    if (task_ != ModelTask::pose) {
      if (point_fields_) fail_other_task(task_, "key points");
      if (task_ == ModelTask::obb && numbers.size() != 8)
        fail_other_task(task_, fmt::format("an outline of {} points", numbers.size() / 2));
      std::vector<Point>& outline = object.outlines.emplace_back();
      for (std::size_t at = 0; at < numbers.size(); at += 2) outline.push_back(point_at(at));
      return;
    }
    const auto step = static_cast<std::size_t>(point_fields_.value_or(2));
    if ((numbers.size() - 4) % step != 0) {
      fail_invalid("expected key points of {} numbers each after the box, found {} numbers", step,
                   numbers.size() - 4);
    }
    for (std::size_t at = 4; at < numbers.size(); at += step) {
      const auto [x, y] = point_at(at);
      const bool is_labelled = step == 3 ? numbers[at + 2] != 0 : x >= 0 && y >= 0;
      object.keypoints.push_back(
          {static_cast<float>(x), static_cast<float>(y), is_labelled ? 1.0F : 0.0F});
    }
  }

  [[nodiscard]] LabelledObject parse(std::span<const double> numbers, Extent size) const {
    const bool has_points = point_fields_ || task_ == ModelTask::pose;
    if (numbers.size() < 5 || (!has_points && numbers.size() % 2 == 0)) {
      fail_invalid(
          "expected a class, then centre x, centre y, width and height or an outline's "
          "points, found {} numbers",
          numbers.size());
    }
    const double id = numbers.front();
    const std::int64_t classes = matches_.empty() ? classes_ : std::ssize(matches_);
    const std::int64_t limit = classes == 0 ? std::int64_t{1} << 24 : classes;
    if (id != std::floor(id) || id < 0 || id >= static_cast<double>(limit)) {
      fail_invalid("expected a class from 0 to {}, found {}", limit - 1, id);
    }
    const auto shares = numbers.subspan(1, has_points ? 4 : numbers.size() - 1);
    for (const double share : shares) {
      // Labelling tools overshoot the edge a little.
      if (share < -0.5 || share > 1.5) {
        fail_invalid("expected shares of the picture, from 0 to 1, found {}", share);
      }
    }
    LabelledObject object{model_class(static_cast<std::size_t>(id)), yolo_box(shares, size)};
    add_for_task(numbers.subspan(1), size, object);
    return object;
  }

  std::optional<fs::path> folder_;
  std::int64_t classes_;
  ModelTask task_;
  std::optional<std::int64_t> point_fields_;  ///< If the rows are known to hold key points.
  /// The model's class for each of the description's. Empty if the two count alike.
  std::vector<std::optional<std::int64_t>> matches_;
  DataSet description_;
};

}  // namespace

std::unique_ptr<ObjectLabels> open_yolo_labels(const DataListing& listing,
                                               const std::optional<fs::path>& folder,
                                               const ModelClasses& classes,
                                               std::vector<std::string>& notes) {
  auto labels = std::make_unique<YoloLabels>(folder, classes);
  const auto lacks_file = [&](const DataItem& item) { return !labels->file_for(item.path); };
  const auto count = std::ranges::count_if(listing.items, lacks_file);
  if (count == std::ssize(listing.items)) {
    const std::vector<fs::path> places = labels->places_for(listing.items.front().path);
    if (first_existing(places_of_labels(listing.items.front().path, folder,
                                        std::array{std::string("masks")}, ".png"))) {
      fail_invalid(
          "the labels are maps of classes, for semantic segmentation, but the model's task is '{}'",
          word_for(classes.task));
    }
    fail_invalid(
        "no picture has labels, such as '{}'; give their folder or a COCO file with --labels",
        (folder ? places.back() : places.front()).string());
  }
  expect_own_labels(listing, [&](const DataItem& item) {
    return labels->file_for(item.path).value_or("").string();
  });
  const DataItem& labelled = *std::ranges::find_if_not(listing.items, lacks_file);
  const auto description = listing.data_set
                               ? listing.data_set
                               : description_for(labels->file_for(labelled.path).value_or(""));
  if (description) labels->match_classes(*description, classes.names, notes);
  labels->find_key_points(listing, description);
  if (count != 0) {
    notes.push_back(
        fmt::format("{} of the pictures, such as '{}', had no label file, so no objects", count,
                    std::ranges::find_if(listing.items, lacks_file)->path));
  }
  return labels;
}

}  // namespace tachy
