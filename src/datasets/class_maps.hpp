// The labels of semantic segmentation: a PNG for each picture, with the class of each pixel.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "datasets/labels.hpp"

namespace tachy {

class ClassMaps {
 public:
  /// They are in `folder`, or else where a picture's path has "masks" for "images". Throws if no
  /// picture has one.
  ClassMaps(const DataListing& listing, std::optional<std::filesystem::path> folder,
            const ModelClasses& classes, std::vector<std::string>& notes);

  /// Uint16 of the picture's size, with `no_class` for pixels to ignore; `nullopt` if the picture
  /// has no labels.
  [[nodiscard]] std::optional<Tensor> read(const std::filesystem::path& picture, Extent size) const;

  static constexpr std::uint16_t no_class = 0xFFFF;

 private:
  [[nodiscard]] std::optional<std::filesystem::path> file_for(
      const std::filesystem::path& picture) const;
  [[nodiscard]] bool are_black_and_white(const DataListing& listing) const;
  void follow_names(const DataSet& data_set, const std::vector<std::string>& names);

  std::optional<std::filesystem::path> folder_;
  std::vector<std::string> siblings_{"masks", "annotations", "labels"};
  std::int64_t classes_;
  std::vector<std::uint16_t> class_of_value_;
};

}  // namespace tachy
