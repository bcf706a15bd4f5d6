// Brings a draft's error within what is tolerated, at the least cost in time.
//
// The error is judged on the feeds that were held out. If it is not small, each layer's share is
// measured on some of the others. The ranges of the worst layers are clipped where that helps,
// which costs nothing. Then layers are widened: as many as it takes to get within the limit, and,
// since a few feeds give only a rough estimate, further ones to get well within it while they are
// cheap.
#pragma once

#include "quantize/draft.hpp"

namespace tachy::quantize {

/// Layers that the scheme names stay as they are, so the verdict may still be bad.
Verdict guard(Draft& draft, const Observation& observation, const Workbench& bench);

}  // namespace tachy::quantize
