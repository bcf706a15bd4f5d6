#include "api/calibration_items.hpp"

#include <utility>

#include <fmt/core.h>

namespace tachy {

NextItem items_of_feeds(NextFeed feeds) {
  if (!feeds) return nullptr;
  return [feeds = std::move(feeds),
          count = 0](const std::vector<Port>&) mutable -> std::optional<CalibrationItem> {
    std::optional<NamedTensors> tensors = feeds();
    if (!tensors) return std::nullopt;
    return CalibrationItem{std::move(*tensors), fmt::format("calibration feed {}", count++)};
  };
}

NextItem items_of_places(DataPlaces places) {
  std::optional<CalibrationItem> item;
  if (!places.empty()) item = {.content = std::move(places), .done = 1};
  return [item](const std::vector<Port>&) mutable { return std::exchange(item, std::nullopt); };
}

}  // namespace tachy
