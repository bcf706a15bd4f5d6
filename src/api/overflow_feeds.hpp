// The inputs on which an FP16 build without calibration data looks for overflow.
#pragma once

#include <optional>
#include <string_view>

#include "engine/compiled_model.hpp"
#include "quantize/workbench.hpp"

namespace tachy {

struct OverflowFeeds {
  quantize::FeedStream stream;
  std::string_view description;  ///< Completes "was checked on".
};

/// Where the model says how to prepare pictures, they are the extremes that this can give.
/// `nullopt` if the size of an input is not known.
std::optional<OverflowFeeds> overflow_feeds(const CompiledModel& model);

}  // namespace tachy
