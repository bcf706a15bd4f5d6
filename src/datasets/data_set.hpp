// A data set as Ultralytics' data.yaml describes it. Its `download` is never run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tachy {

/// In a map of classes, a pixel that counts neither for nor against.
inline constexpr std::int64_t ignored_pixel = 255;

struct DataSet {
  std::filesystem::path file;
  std::vector<std::string> names;
  std::optional<std::int64_t> point_fields;  ///< Of each key point, if objects have any: 2 or 3.
  std::vector<double> sigmas;  ///< How far each key point may stray, for OKS; empty for the usual.
  std::optional<std::string> masks_folder;
  std::map<std::int64_t, std::int64_t> label_mapping;  ///< From a mask's values to classes.
  std::optional<std::string> root;
  std::map<std::string, std::vector<std::string>, std::less<>> splits;
};

bool is_yaml(const std::filesystem::path& path);

DataSet read_data_set(const std::filesystem::path& file);

/// The folders or lists of a split, such as "val". Throws if one of them is not there.
std::vector<std::filesystem::path> places_of_split(const DataSet& data_set, std::string_view split,
                                                   std::vector<std::string>& notes);

}  // namespace tachy
