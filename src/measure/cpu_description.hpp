#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tachy {

struct DataCache {
  int level = 1;
  std::int64_t bytes = 0;
  int sharing_cpus = 1;
};

/// What the system says of the first CPU. Some boards say nothing. `root` stands for "/".
struct CpuDescription {
  explicit CpuDescription(const std::filesystem::path& root = "/");

  std::string model = "CPU";
  std::vector<DataCache> caches;  ///< From the nearest.
};

}  // namespace tachy
