// In encoders a few channels are far larger than the rest, and would take nearly all of a row's 256
// codes. A factor for each channel, with its inverse in the weights, shares that difference between
// the two (SmoothQuant, Xiao 2023). Convolutions have fixed grids, and get
// equalization.hpp's factors instead.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "quantize/observation.hpp"

namespace tachy::quantize {

/// By the name of the tensor, since matrix products that read the same one must agree to be merged.
std::map<std::string, std::vector<float>> smoothing_factors(const Graph& graph,
                                                            std::span<const Product> products,
                                                            const Observation& observation);

}  // namespace tachy::quantize
