// Which files a user means by "the data", their labels, and the names of their results.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/data_set.hpp"

namespace tachy {

/// Strings, since there may be millions, and a path keeps each of its parts as well.
struct DataItem {
  std::string path;
  std::string label;     ///< As a list gives it, or the class folder's name. May be empty.
  std::size_t line = 0;  ///< In its list; 0 if it is not from one.
};

struct DataListing {
  std::vector<DataItem> items;      ///< Never empty; all pictures and videos, or all NumPy files.
  std::vector<std::string> notes;   ///< What was skipped, for the user.
  std::optional<DataSet> data_set;  ///< If the files are those of a data.yaml.
};

/// Each place is a picture, a video, an .npy or .npz file, a list of such files, a folder, or a
/// data.yaml, of which `split` is taken. A list keeps its order. A folder is searched to any depth
/// and sorted by bytes, whatever its listing order. A list's paths count from its folder, the
/// working folder, or else one of `roots`.
DataListing list_data(std::span<const std::filesystem::path> places,
                      std::span<const std::filesystem::path> roots = {},
                      std::string_view split = "val");

inline DataListing list_data(const std::filesystem::path& place) { return list_data({&place, 1}); }

/// Names the files that hold a result for each sample: its own name without the extension, and with
/// "-2", "-3" and so on where that is taken.
class ResultNames {
 public:
  std::string next(const std::filesystem::path& source) {
    const std::string stem = source.stem().string();
    std::size_t& uses = uses_[stem];
    std::string name = stem;
    for (bool taken = uses++ != 0; taken; uses += taken ? 1 : 0) {
      name = stem + '-' + std::to_string(uses);
      taken = !uses_.emplace(name, 1).second;
    }
    return name;
  }

 private:
  std::map<std::string, std::size_t> uses_;
};

}  // namespace tachy
