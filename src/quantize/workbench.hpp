// Where calibration runs its graphs, and on what.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/backend.hpp"

namespace tachy::quantize {

/// The inputs of one run, in the order of the graph's ports and with their types.
using Feed = std::vector<Tensor>;

struct StreamedFeed {
  Feed inputs;       ///< The next feed may reuse their memory.
  std::string name;  ///< For messages.
  double done = 0;   ///< The share of the data that has come, with this.
};

/// Gives each feed once, and then `nullopt`.
using FeedStream = std::function<std::optional<StreamedFeed>()>;

struct Workbench {
  std::shared_ptr<const Backend> backend;
  int threads = 1;
  /// Gets an activity, and the share of it that is done. It may throw to stop the work.
  std::function<void(std::string_view, double)> progress;

  void report(std::string_view activity, double done) const {
    if (progress) progress(activity, done);
  }

  void report(std::string_view activity, std::size_t done, std::size_t total) const {
    report(activity, static_cast<double>(done) / static_cast<double>(total));
  }
};

}  // namespace tachy::quantize
