// Rounding shifts the mean of each filter's sums, and its bias can take that shift back (Nagel
// 2019). A product is linear, so the shift follows from the means of its input channels, and no
// fused layer has to be opened to measure it.
#pragma once

#include <span>

#include "quantize/narrower.hpp"
#include "quantize/observation.hpp"

namespace tachy::quantize {

/// The first round, which takes back all that rounding one product's weights adds. `calibration` is
/// the narrower's.
void correct_bias(Narrower& narrower, std::size_t product, Precision precision,
                  const Observation& observation, Calibration& calibration);

/// The scheme's further rounds. Each runs the narrow graph, and takes back a part of what is left,
/// for the layers before a product change at the same time.
void refine_biases(Narrower& narrower, std::span<const Precision> precisions,
                   const Observation& observation, const Workbench& bench,
                   Calibration& calibration);

}  // namespace tachy::quantize
