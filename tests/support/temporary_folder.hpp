#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tachy::test {

/// An empty folder that is removed, with all in it, at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

  /// Makes a file, and returns its path.
  // NOLINTNEXTLINE(modernize-use-nodiscard): most callers know the path already
  std::filesystem::path write(std::string_view name, std::string_view contents) const;

  [[nodiscard]] std::string read(std::string_view name) const;

  /// The names of the entries, sorted.
  [[nodiscard]] std::vector<std::string> list() const;

 private:
  std::filesystem::path path_;
};

}  // namespace tachy::test
