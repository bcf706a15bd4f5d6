#pragma once

#include "api/internals.hpp"
#include "quantize/workbench.hpp"

namespace tachy {

struct CalibrationData {
  quantize::FeedStream feeds;
  bool holds_pictures = false;
};

/// The request's files or feeds, as the model takes them. `model` must outlive the stream. Adds to
/// `record` the files, and what the user should know of them.
CalibrationData open_calibration_data(const QuantizationRequest& request,
                                      const CompiledModel& model, BuildRecord& record);

}  // namespace tachy
