// The one way from calibration data to the quantizer. Files, pictures in memory and arrays all
// become the same runs, one at a time.
#pragma once

#include "api/internals.hpp"
#include "quantize/workbench.hpp"

namespace tachy {

struct CalibrationData {
  quantize::FeedStream feeds;
  bool holds_pictures = false;
};

/// The request's files or feeds, as the model takes them. Adds to `record` the files, and what the
/// user should know of them. `model` and `record` must outlive the stream.
CalibrationData open_calibration_data(const QuantizationRequest& request,
                                      const CompiledModel& model, BuildRecord& record);

}  // namespace tachy
