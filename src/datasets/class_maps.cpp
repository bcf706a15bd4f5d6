#include "datasets/class_maps.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "pictures/picture_file.hpp"

namespace tachy {

ClassMaps::ClassMaps(const DataListing& listing, std::optional<std::filesystem::path> folder,
                     const ModelClasses& classes, std::vector<std::string>& notes)
    : folder_(std::move(folder)), classes_(classes.count), class_of_value_(no_class + 1) {
  const DataSet data_set = listing.data_set.value_or(DataSet{});
  if (data_set.masks_folder) siblings_ = {*data_set.masks_folder};
  const auto lacks_file = [&](const DataItem& item) { return !file_for(item.path); };
  const auto count = std::ranges::count_if(listing.items, lacks_file);
  if (count == std::ssize(listing.items)) {
    const std::string& first = listing.items.front().path;
    const bool has_objects =
        (folder_ && extension_of(*folder_) == ".json") ||
        first_existing(places_of_labels(first, folder_, std::array{std::string("labels")}, ".txt"));
    fail_invalid("{}; give the folder of PNG files that hold each pixel's class with --labels",
                 has_objects ? "the labels are of objects, but the model's task is 'semantic'"
                             : fmt::format("no picture has a mask, such as '{}'", first));
  }
  expect_own_labels(
      listing, [&](const DataItem& item) { return file_for(item.path).value_or("").string(); });
  if (count != 0) {
    notes.push_back(fmt::format("left out {} of the pictures, such as '{}', which have no mask",
                                count, std::ranges::find_if(listing.items, lacks_file)->path));
  }

  std::iota(class_of_value_.begin(), class_of_value_.end(), 0);
  if (classes_ <= ignored_pixel) class_of_value_[ignored_pixel] = no_class;
  for (const auto& [value, id] : data_set.label_mapping) {
    if (value >= 0 && value <= no_class)
      class_of_value_[value] = id == ignored_pixel ? no_class : id;
  }
  if (data_set.label_mapping.empty() && classes_ <= 2 && are_black_and_white(listing)) {
    class_of_value_[ignored_pixel] = 1;
    notes.emplace_back("the masks hold only 0 and 255, so 255 is taken for the class 1");
  }
  follow_names(data_set, classes.names);
}

std::optional<Tensor> ClassMaps::read(const std::filesystem::path& picture, Extent size) const {
  const std::optional<std::filesystem::path> file = file_for(picture);
  if (!file) return std::nullopt;
  Tensor map = read_class_map(*file);
  if (map.shape() != Shape{size.height, size.width}) {
    fail_invalid(
        "{}: the mask is {} wide and {} high, but the upright picture is {} wide and {} high",
        file->string(), map.shape()[1], map.shape()[0], size.width, size.height);
  }
  for (std::uint16_t& value : map.mutable_values<std::uint16_t>()) {
    const std::uint16_t id = class_of_value_[value];
    if (classes_ != 0 && id >= classes_ && id != no_class) {
      fail_invalid(
          "{}: expected classes from 0 to {}, or 255 for pixels to ignore, found {}; a data.yaml's "
          "'label_mapping' translates others",
          file->string(), classes_ - 1, value);
    }
    value = id;
  }
  return map;
}

std::optional<std::filesystem::path> ClassMaps::file_for(
    const std::filesystem::path& picture) const {
  return first_existing(places_of_labels(picture, folder_, siblings_, ".png"));
}

bool ClassMaps::are_black_and_white(const DataListing& listing) const {
  return std::ranges::all_of(listing.items, [&](const DataItem& item) {
    const std::optional<std::filesystem::path> file = file_for(item.path);
    return !file || std::ranges::all_of(
                        read_class_map(*file).values<std::uint16_t>(),
                        [](std::uint16_t value) { return value == 0 || value == ignored_pixel; });
  });
}

void ClassMaps::follow_names(const DataSet& data_set, const std::vector<std::string>& names) {
  // A lone name is that of the class 1.
  if (data_set.names.size() < 2) return;
  const auto matches = match_names(data_set.names, names);
  for (std::uint16_t& id : class_of_value_) {
    if (id >= matches.size()) continue;
    const std::optional<std::int64_t> match = matches[id];
    if (!match) {
      fail_invalid("'{}' lists the classes in another order than the model, which has no '{}'",
                   data_set.file.string(), data_set.names[id]);
    }
    id = static_cast<std::uint16_t>(*match);
  }
}

}  // namespace tachy
