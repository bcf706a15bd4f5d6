// Clips the ranges of the tensors whose rounding does the most harm, as far as that lowers their
// effect on the task. No rule can tell: a rare large value may be an edge that nothing depends on,
// or the very evidence for a class.
#pragma once

#include <vector>

#include "quantize/layer_errors.hpp"

namespace tachy::quantize {

/// Keeps `errors` up to date, and returns the groups that it clipped.
std::vector<const ChannelGroup*> search_ranges(Draft& draft, LayerErrors& errors,
                                               const Observation& observation,
                                               const Workbench& bench);

}  // namespace tachy::quantize
