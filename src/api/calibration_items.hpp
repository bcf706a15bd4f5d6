// Calibration data in the forms that callers have it in, before it is cut into the model's runs.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tachy/engine.hpp"
#include "tachy/picture.hpp"

namespace tachy {

/// Pictures, NumPy files, and folders or lists of them.
using DataPlaces = std::vector<std::filesystem::path>;

struct CalibrationItem {
  /// Tensors hold any number of samples, and the next item may reuse their memory. A picture's
  /// pixels must stay as they are, since it may wait for others to fill a batch.
  std::variant<NamedTensors, Picture, DataPlaces> content;
  std::string name;  ///< For messages; files go by their own.
  double done = 0;   ///< The share of the data that has come, with this; 0 if that is unknown.
};

/// Gives each item once, and then `nullopt`. It is told the model's inputs, so that it can find the
/// input of an array that has no name.
using NextItem = std::function<std::optional<CalibrationItem>(const std::vector<Port>& inputs)>;

NextItem items_of_feeds(NextFeed feeds);

NextItem items_of_places(DataPlaces places);

}  // namespace tachy
