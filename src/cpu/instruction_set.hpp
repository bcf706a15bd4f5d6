#pragma once

#include <string_view>
#include <vector>

#include "cpu/kernels/interface.hpp"

namespace tachy::cpu {

/// The kernels of this architecture, whether or not this CPU can run them.
std::vector<const KernelSet*> all_kernel_sets();

/// The kernels that this CPU can run, from the portable ones to the fastest.
std::vector<const KernelSet*> usable_kernel_sets();

/// The fastest of them that does not go beyond the instruction set `cap`, which may be empty.
const KernelSet& fastest_kernel_set(std::string_view cap);

}  // namespace tachy::cpu
