// Signs that a list of layers was edited after trtexec wrote it. The list has no total to check,
// but its tensors link each layer to the next, and Myelin numbers its kernels.
#pragma once

#include <string>
#include <vector>

#include "interop/tensorrt/reports.hpp"

namespace tachy::tensorrt {

/// Removes the stretches of layers that were pasted again. If there are any, it says so in `gaps`
/// and returns true.
bool drop_repeats(Layers& layers, std::vector<std::string>& gaps);

/// Removes the repeats from each of a file's layer lists, and says in its gaps where one is broken.
void check_layer_lists(Reports& file);

}  // namespace tachy::tensorrt
