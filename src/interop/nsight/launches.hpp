// Nsight Compute's CSV: the details page, a row per launch and metric, or the raw page, a row per
// launch.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tachy::nsight {

struct Metric {
  double value = 0;                   ///< In base units: bytes, seconds, hertz.
  std::optional<std::int64_t> count;  ///< The same, where the file has every digit of a counter.
};

struct Launch {
  std::int64_t id = 0;
  std::string kernel;
  std::string device;
  int capability = 0;  ///< 87 for compute capability 8.7; 0 if the file does not say.
  /// Those that bear on operations, bytes or time, and that the GPU has.
  std::map<std::string, Metric, std::less<>> metrics;
};

bool is_csv(std::string_view text);

/// Adds the launches of a file. One that is there already, from another pass over the same program,
/// gains the metrics.
void read_launches(std::string_view text, std::vector<Launch>& launches);

}  // namespace tachy::nsight
