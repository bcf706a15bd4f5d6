#pragma once

#include <vector>

#include "cpu/kernels/interface.hpp"
#include "runtime/backend.hpp"

namespace tachy::cpu {

/// A loop for each register tile of each precision.
std::vector<PeakLoop> peak_loops_of(const KernelSet& kernels);

}  // namespace tachy::cpu
