#include "datasets/data_set.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "pictures/picture_file.hpp"
#include "tasks/class_names.hpp"

namespace tachy {
namespace {

namespace fs = std::filesystem;

std::string yaml_text(const nlohmann::json& value, std::string_view key) {
  if (!value.is_string())
    fail_invalid("'{}': expected a value, found {}", key, value.dump().substr(0, 40));
  return value.get<std::string>();
}

template <class Number>
Number yaml_number(const nlohmann::json& value, std::string_view key) {
  const std::optional<Number> number = number_in<Number>(yaml_text(value, key));
  if (!number) fail_invalid("'{}': expected a number, found {}", key, value.dump().substr(0, 40));
  return *number;
}

/// Files that were written on Windows have its separators.
std::string yaml_path(const nlohmann::json& value, std::string_view key) {
  std::string path = yaml_text(value, key);
  std::ranges::replace(path, '\\', '/');
  return path;
}

void read_key_points(const nlohmann::json& document, DataSet& data_set) {
  if (const nlohmann::json shape = document.value("kpt_shape", nlohmann::json());
      !shape.is_null()) {
    const auto fields = shape.is_array() && shape.size() == 2
                            ? yaml_number<std::int64_t>(shape[1], "kpt_shape")
                            : 0;
    if (fields != 2 && fields != 3)
      fail_invalid("expected 'kpt_shape' to be [points, 2] or [points, 3]");
    data_set.point_fields = fields;
  }
  for (const nlohmann::json& sigma : document.value("kpt_oks_sigmas", nlohmann::json())) {
    if (data_set.sigmas.emplace_back(yaml_number<double>(sigma, "kpt_oks_sigmas")) <= 0) {
      fail_invalid("expected 'kpt_oks_sigmas' to be above 0");
    }
  }
}

void read_masks(const nlohmann::json& document, DataSet& data_set) {
  if (const nlohmann::json folder = document.value("masks_dir", nlohmann::json());
      !folder.is_null()) {
    data_set.masks_folder = yaml_path(folder, "masks_dir");
  }
  const nlohmann::json mapping = document.value("label_mapping", nlohmann::json());
  for (const auto& [from, to] : mapping.items()) {
    data_set.label_mapping[yaml_number<std::int64_t>(from, "label_mapping")] =
        to.is_null() || to == "ignore_label" ? ignored_pixel
                                             : yaml_number<std::uint16_t>(to, "label_mapping");
  }
}

void read_places(const nlohmann::json& document, DataSet& data_set) {
  if (const nlohmann::json root = document.value("path", nlohmann::json()); !root.is_null()) {
    data_set.root = yaml_path(root, "path");
  }
  for (const std::string_view key : {"train", "val", "validation", "test"}) {
    const std::string split(key == "validation" ? "val" : key);
    // A lone value iterates as a list of itself.
    for (const nlohmann::json& place : document.value(std::string(key), nlohmann::json())) {
      data_set.splits[split].push_back(yaml_path(place, key));
    }
  }
}

/// Roboflow writes "../valid/images" for a folder that lies beside the file.
std::optional<fs::path> locate_under(const fs::path& root, std::string_view place) {
  std::error_code missing;
  if (exists(root / place, missing)) return root / place;
  if (place.starts_with("../") && exists(root / place.substr(3), missing))
    return root / place.substr(3);
  return std::nullopt;
}

fs::path locate_split(const DataSet& data_set, const std::string& place,
                      std::vector<std::string>& notes) {
  const fs::path folder = data_set.file.parent_path();
  const std::optional<fs::path> beside = locate_under(folder / data_set.root.value_or(""), place);
  // Ultralytics counts `path` from the working folder.
  const std::optional<fs::path> here =
      data_set.root ? locate_under(*data_set.root, place) : std::nullopt;
  if (std::error_code failure; beside && here && !equivalent(*beside, *here, failure)) {
    fail_invalid("both '{}' and '{}' exist; make 'path' absolute", beside->string(),
                 here->string());
  }
  if (beside) return *beside;
  if (here) return *here;
  // A data set that was moved or unpacked still has the `path` of its first place.
  if (const std::optional<fs::path> moved = locate_under(folder, place)) {
    notes.push_back(
        fmt::format("{}: its 'path' does not hold '{}', so the one beside the file is used",
                    data_set.file.string(), place));
    return *moved;
  }
  fail_invalid("there is no '{}'; correct {}. Tachy downloads nothing",
               (folder / data_set.root.value_or("") / place).lexically_normal().string(),
               data_set.root && fs::path(place).is_relative() ? "'path'" : "it in the file");
}

}  // namespace

bool is_yaml(const fs::path& path) {
  return extension_of(path) == ".yaml" || extension_of(path) == ".yml";
}

DataSet read_data_set(const fs::path& file) {
  DataSet data_set{file};
  const std::string text = read_text(file);
  const bool has_names =
      with_context([&] { return file.string(); },
                   [&] {
                     const nlohmann::json document = parse_yaml(text);
                     if (!document.is_object())
                       fail_invalid("expected a data set's keys, such as 'val' and 'names'");
                     read_places(document, data_set);
                     read_key_points(document, data_set);
                     read_masks(document, data_set);
                     return document.contains("names");
                   });
  if (has_names) data_set.names = read_class_names(file).names;
  return data_set;
}

std::vector<fs::path> places_of_split(const DataSet& data_set, std::string_view split,
                                      std::vector<std::string>& notes) {
  return with_context(
      [&] { return data_set.file.string(); },
      [&] {
        const auto found = data_set.splits.find(split);
        if (found == data_set.splits.end())
          fail_invalid(
              "it has no pictures under '{}'; the splits' keys are 'train', 'val' and 'test'",
              split);
        std::vector<fs::path> places(found->second.size());
        std::ranges::transform(found->second, places.begin(), [&](const std::string& place) {
          return locate_split(data_set, place, notes);
        });
        return places;
      });
}

}  // namespace tachy
