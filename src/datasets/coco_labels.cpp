#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/json_depth.hpp"
#include "base/text.hpp"
#include "datasets/coco_masks.hpp"
#include "datasets/labels.hpp"

namespace tachy {
namespace {

using CocoJson = nlohmann::json;

/// Some tools write numbers as strings.
double coco_number(const CocoJson& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number()) return value.get<double>();
  const auto number =
      value.is_string() ? number_in<double>(value.get<std::string>()) : std::nullopt;
  if (!number) fail_invalid("expected a number, found {}", value.dump().substr(0, 40));
  return *number;
}

std::int64_t coco_integer(const CocoJson& value) {
  return static_cast<std::int64_t>(std::clamp(coco_number(value), -1e18, 1e18));
}

/// The same for 7, 7.0 and "7".
std::string coco_key(const CocoJson& id) {
  if (id.is_number_float()) return std::to_string(coco_integer(id));
  return id.is_string() ? id.get<std::string>() : id.dump();
}

const CocoJson& coco_field(const CocoJson& entry, const char* key) {
  if (!entry.is_object() || !entry.contains(key)) fail_invalid("it has no '{}'", key);
  return entry[key];
}

std::vector<Point> coco_polygon(const CocoJson& numbers) {
  if (!numbers.is_array() || numbers.size() % 2 != 0)
    fail_invalid("expected a polygon of x and y in turn");
  std::vector<Point> points;
  for (std::size_t at = 0; at < numbers.size(); at += 2)
    points.push_back({coco_number(numbers[at]), coco_number(numbers[at + 1])});
  return points;
}

void add_segmentation(const CocoJson& entry, ModelTask task, LabelledObject& object) {
  const CocoJson given = entry.value("segmentation", CocoJson());
  if (given.empty()) fail_other_task(task, "an object without a 'segmentation'");
  if (given.is_object()) {
    const CocoJson& size = coco_field(given, "size");
    if (!size.is_array() || size.size() != 2) fail_invalid("expected a mask's 'size' of 2 numbers");
    const CocoJson& text = coco_field(given, "counts");
    std::vector<std::int64_t> counts(text.size());
    if (text.is_string()) {
      counts = parse_coco_counts(text.get<std::string>());
    } else {
      std::ranges::transform(text, counts.begin(), coco_integer);
    }
    object.mask_by_columns =
        mask_by_columns(counts, {coco_integer(size[0]), coco_integer(size[1])});
  } else if (given.front().is_array()) {
    for (const CocoJson& polygon : given) object.outlines.push_back(coco_polygon(polygon));
  } else {
    object.outlines.push_back(coco_polygon(given));
  }
  if (task == ModelTask::obb &&
      (object.outlines.size() != 1 || object.outlines.front().size() != 4)) {
    fail_other_task(task, "another 'segmentation'");
  }
}

void add_coco_keypoints(const CocoJson& entry, LabelledObject& object) {
  const CocoJson given = entry.value("keypoints", CocoJson());
  if (given.empty()) fail_other_task(ModelTask::pose, "an object without 'keypoints'");
  if (!given.is_array() || given.size() % 3 != 0)
    fail_invalid("expected 'keypoints' of x, y and a visibility each");
  const auto at = [&](std::size_t index) {
    return static_cast<float>(std::clamp(coco_number(given[index]), -1e9, 1e9));
  };
  for (std::size_t index = 0; index < given.size(); index += 3) {
    object.keypoints.push_back({at(index), at(index + 1), at(index + 2) > 0 ? 1.0F : 0.0F});
  }
  if (entry.contains("area")) object.area = coco_number(entry["area"]);
}

class CocoLabels final : public ObjectLabels {
 public:
  struct Image {  // NOLINT(bugprone-exception-escape): a JSON value's destructor may allocate
    std::string name;
    CocoJson id;
    Extent size;
  };

  /// Each entry is taken as soon as it is parsed, so that what the task does not need never fills
  /// the memory.
  CocoLabels(const std::string& text, ModelTask task) : task_(task) {
    std::string section;
    std::size_t position = 0;
    const auto take = [&](int depth, CocoJson::parse_event_t event, CocoJson& parsed) {
      if (depth == 1 && event == CocoJson::parse_event_t::key) {
        section = parsed.get<std::string>();
        position = 0;
      }
      if (depth != 2 || event != CocoJson::parse_event_t::object_end) return true;
      check_json_depth(parsed);
      with_context([&] { return fmt::format("entry {} of '{}'", position, section); },
                   [&] { add_entry(section, parsed); });
      ++position;
      return false;
    };
    try {
      const CocoJson rest = CocoJson::parse(text, take, true, /*ignore_comments=*/true);
      if (images_.empty() || categories_.empty() || !rest.contains("annotations")) {
        fail_invalid("expected COCO's 'images', 'annotations' and 'categories'");
      }
    } catch (const CocoJson::exception& error) {
      const std::string_view message = error.what();
      fail_invalid("not COCO JSON:{}", message.substr(message.find(']') + 1));
    }
  }

  void match_classes(const ModelClasses& classes, std::vector<std::string>& notes) {
    for (const auto& [image, objects] : objects_) {
      for (const LabelledObject& object : objects) used_.insert(object.class_id);
    }
    const ClassIndex index(classes.names);
    for (const auto& [id, name] : categories_) {
      if (const auto found = index.find(name)) classes_[id] = *found;
    }
    const auto unmatched =
        std::ranges::find_if(used_, [&](std::int64_t id) { return !classes_.contains(id); });
    if (unmatched != used_.end()) {
      match_by_order(classes.count, *unmatched);
      notes.emplace_back(
          "the categories are taken for the model's classes in the order of their ids");
    }
    // Of two categories with one name, the results go to that which has the objects.
    const auto claim = [&](std::int64_t id) {
      return std::pair(used_.contains(id), !is_heading(id));
    };
    for (const auto& [id, class_id] : classes_) {
      std::int64_t& chosen = category_of_class_.emplace(class_id, id).first->second;
      if (claim(id) > claim(chosen)) chosen = id;
    }
  }

  /// The entry whose file name is the longest end of the picture's path.
  [[nodiscard]] const Image* image_of(const std::filesystem::path& picture) const {
    const std::string path = '/' + picture.generic_string();
    const auto [first, last] = images_.equal_range(picture.filename().string());
    if (first != last && std::next(first) == last) return &first->second;
    const Image* best = nullptr;
    for (auto entry = first; entry != last; ++entry) {
      const Image& image = entry->second;
      if (path.ends_with('/' + image.name) &&
          (best == nullptr || image.name.size() > best->name.size())) {
        best = &image;
      }
    }
    return best;
  }

  [[nodiscard]] std::optional<std::vector<LabelledObject>> objects_in(
      const std::filesystem::path& picture, Extent size) const override {
    const Image* const image = image_of(picture);
    if (image == nullptr) return std::nullopt;
    // Some tools leave the size 0, and some are off by one.
    const auto differs = [](std::int64_t stated, std::int64_t side) {
      return stated > 0 && std::abs(stated - side) > 1;
    };
    if (differs(image->size.width, size.width) || differs(image->size.height, size.height)) {
      fail_invalid(
          "{}: the upright picture is {} wide and {} high, but its labels are for one that is {} "
          "wide and {} high",
          picture.string(), size.width, size.height, image->size.width, image->size.height);
    }
    const auto found = objects_.find(coco_key(image->id));
    std::vector<LabelledObject> objects;
    if (found != objects_.end()) objects = found->second;
    for (LabelledObject& object : objects) object.class_id = classes_.at(object.class_id);
    return objects;
  }

  [[nodiscard]] std::string image_id(const std::filesystem::path& picture) const override {
    return image_of(picture)->id.dump();
  }

  [[nodiscard]] std::optional<std::int64_t> category_id(std::int64_t class_id) const override {
    const auto found = category_of_class_.find(class_id);
    return found == category_of_class_.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] std::size_t image_count() const { return images_.size(); }

 private:
  /// A category that only groups others, as the first in Roboflow's exports does.
  [[nodiscard]] bool is_heading(std::int64_t id) const {
    const auto members = members_.find(categories_.at(id));
    return !used_.contains(id) && members != members_.end() && !members->second.contains(id);
  }

  /// `unmatched` is a category with objects whose name no class has.
  void match_by_order(std::int64_t classes, std::int64_t unmatched) {
    for (const std::int64_t id : used_) {
      if (!categories_.contains(id)) fail_invalid("'categories' lacks the category_id {}", id);
    }
    // Some trainers give a heading a class of its own, and only the count of classes tells.
    std::map<std::int64_t, std::int64_t> by_order;
    for (const auto& [id, name] : categories_) {
      if (classes == std::ssize(categories_) || !is_heading(id))
        by_order.emplace(id, std::ssize(by_order));
    }
    if (classes == 0 ? by_order.size() != categories_.size() : classes != std::ssize(by_order)) {
      fail_invalid(
          "the model has no class '{}', and its {}classes cannot be matched to the {} "
          "categories by order; set 'names'",
          categories_[unmatched], classes == 0 ? "" : fmt::format("{} ", classes),
          categories_.size());
    }
    for (const auto& [id, named] : classes_) {
      if (is_heading(id) || by_order[id] == named) continue;
      fail_invalid(
          "the model has no class '{}', and the categories' order is not that of its classes, "
          "where '{}' is number {}; correct the label, or set 'names'",
          categories_[unmatched], categories_[id], named);
    }
    classes_ = std::move(by_order);
  }

  void add_entry(std::string_view section, const CocoJson& entry) {
    if (section == "images") {
      std::string name = coco_key(coco_field(entry, "file_name"));
      std::ranges::replace(name, '\\', '/');
      const auto side = [&](const char* key) {
        const CocoJson value = entry.value(key, CocoJson());
        return value.is_null() ? 0 : coco_integer(value);
      };
      images_.emplace(name.substr(name.rfind('/') + 1),
                      Image{name, coco_field(entry, "id"), {side("height"), side("width")}});
    } else if (section == "categories") {
      const std::int64_t id = coco_integer(coco_field(entry, "id"));
      categories_[id] = coco_key(coco_field(entry, "name"));
      if (entry.contains("supercategory")) members_[coco_key(entry["supercategory"])].insert(id);
    } else if (section == "annotations") {
      const CocoJson& box = coco_field(entry, "bbox");
      if (!box.is_array() || box.size() != 4) fail_invalid("expected a 'bbox' of 4 numbers");
      const auto at = [&](std::size_t index) { return coco_number(box[index]); };
      const CocoJson crowd = entry.value("iscrowd", CocoJson());
      LabelledObject& object = objects_[coco_key(coco_field(entry, "image_id"))].emplace_back(
          LabelledObject{coco_integer(coco_field(entry, "category_id")),
                         {at(0), at(1), at(2), at(3)},
                         !crowd.is_null() && coco_number(crowd) != 0});
      if (task_ == ModelTask::segment || task_ == ModelTask::obb)
        add_segmentation(entry, task_, object);
      if (task_ == ModelTask::pose) add_coco_keypoints(entry, object);
    }
  }

  ModelTask task_;
  std::multimap<std::string, Image> images_;                    ///< By the last part of the name.
  std::map<std::string, std::vector<LabelledObject>> objects_;  ///< By image, with categories' ids.
  std::map<std::int64_t, std::string> categories_;
  std::map<std::string, std::set<std::int64_t>> members_;  ///< By the name of their supercategory.
  std::set<std::int64_t> used_;                            ///< The categories that have objects.
  std::map<std::int64_t, std::int64_t> classes_;           ///< By category.
  std::map<std::int64_t, std::int64_t> category_of_class_;
};

std::unique_ptr<ObjectLabels> coco_labels_for(const DataListing& listing, const std::string& text,
                                              const ModelClasses& classes,
                                              std::vector<std::string>& notes) {
  auto labels = std::make_unique<CocoLabels>(text, classes.task);
  labels->match_classes(classes, notes);
  const auto is_known = [&](const DataItem& item) {
    return labels->image_of(item.path) != nullptr;
  };
  const auto known = static_cast<std::size_t>(std::ranges::count_if(listing.items, is_known));
  if (known == 0) {
    fail_invalid("it names none of the pictures, such as '{}'", listing.items.front().path);
  }
  expect_own_labels(listing, [&](const DataItem& item) {
    return is_known(item) ? labels->image_of(item.path)->name : "";
  });
  if (known != listing.items.size()) {
    notes.push_back(fmt::format("left out {} of the pictures, which the labels do not name",
                                listing.items.size() - known));
  }
  if (known < labels->image_count()) {
    notes.push_back(
        fmt::format("the data has {} of the {} labelled pictures", known, labels->image_count()));
  }
  return labels;
}

}  // namespace

std::unique_ptr<ObjectLabels> open_coco_labels(const DataListing& listing,
                                               const std::filesystem::path& file,
                                               const ModelClasses& classes,
                                               std::vector<std::string>& notes) {
  const std::string text = read_text(file);
  return with_context([&] { return file.string(); },
                      [&] { return coco_labels_for(listing, text, classes, notes); });
}

}  // namespace tachy
