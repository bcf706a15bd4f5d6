#pragma once

#include <string>

#include "engine/compiled_model.hpp"
#include "engine/weight_section.hpp"

namespace tachy {

/// The description of `model`, whose tensors are added to `weights`. Values are numbered by first
/// use, so those that passes have left behind change nothing.
std::string encode_description(const CompiledModel& model, WeightSection& weights);

}  // namespace tachy
