// Where `run --save-txt` writes. Predictions look just like a data set's labels, and people correct
// them by hand, so a file is replaced only if it is still as an earlier run left it. A hidden file
// in the folder lists the hashes of what was written there.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace tachy {

class TextFiles {
 public:
  /// Makes the folder.
  explicit TextFiles(std::filesystem::path folder);

  /// `name` has no extension. Both throw if the file must not be replaced.
  void check(const std::string& name) const;
  void write(const std::string& name, std::string_view text);

 private:
  std::filesystem::path folder_;
  std::vector<std::uint64_t> earlier_;  ///< Sorted.
  std::ofstream record_;
};

}  // namespace tachy
