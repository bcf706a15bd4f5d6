// Rounding shifts the mean of each filter's sums, and its bias can take that shift back (Nagel
// 2019). A product is linear, so the shift follows from the means of its input channels, and no
// fused layer has to be opened to measure it.
#pragma once

#include <span>

#include "quantize/narrower.hpp"
#include "quantize/observation.hpp"

namespace tachy::quantize {

/// Sets the corrections of `calibration`, which is the narrower's. The first round takes back all
/// that rounding the weights adds. Each further one runs the narrow graph, and takes back a part of
/// what is left, for the layers before a product change at the same time.
void correct_biases(Narrower& narrower, std::span<const Precision> precisions, std::size_t rounds,
                    const Observation& observation, const Workbench& bench,
                    Calibration& calibration);

}  // namespace tachy::quantize
