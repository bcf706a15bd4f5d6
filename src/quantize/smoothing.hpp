// A few channels are often far larger than the rest, and would take nearly all of the 256 codes. A
// factor for each channel, with its inverse in the weights, evens that out (SmoothQuant, Xiao
// 2023).
#pragma once

#include <span>

#include "quantize/statistics.hpp"

namespace tachy::quantize {

/// Sets the factors of `calibration`, and widens the ranges that they change. Products that read
/// one tensor share its factors. `inputs` has the statistics of each product's input.
void choose_smoothing(const Graph& graph, std::span<const Product> products,
                      std::span<const ChannelStatistics> inputs, Calibration& calibration);

}  // namespace tachy::quantize
