// Meets an error budget by widening the products that remove the most error for their time.
#pragma once

#include <span>
#include <vector>

#include "quantize/error_meter.hpp"
#include "quantize/narrower.hpp"

namespace tachy::quantize {

/// `precisions` with as few widened as keep the error within `budget`, or with all that may be.
/// A product that the scheme names stays as it is.
std::vector<Precision> widen_to_budget(Narrower& narrower, std::span<const Precision> precisions,
                                       double budget, const ErrorMeter& meter,
                                       const Workbench& bench);

}  // namespace tachy::quantize
