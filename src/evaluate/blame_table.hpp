#pragma once

#include "evaluate/comparison.hpp"

namespace tachy {

/// The layers that have reduced precision in `actual` and are FP32 in `reference`, measured one by
/// one on the first of the data. Empty if there is none, or none causes an error.
BlameTable rank_reduced_layers(const Contender& reference, const Contender& actual,
                               const ComparisonOptions& options);

}  // namespace tachy
