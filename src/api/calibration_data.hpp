#pragma once

#include "api/internals.hpp"
#include "quantize/workbench.hpp"

namespace tachy {

/// The request's files or feeds, as the model takes them. `model` must outlive the stream. Adds to
/// `record` the files, and what the user should know of them.
quantize::FeedStream open_calibration_data(const QuantizationRequest& request,
                                           const CompiledModel& model, BuildRecord& record);

}  // namespace tachy
