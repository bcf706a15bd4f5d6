#pragma once

#include <span>

#include "interop/explanation.hpp"
#include "interop/tidl/network.hpp"

namespace tachy::tidl {

/// A row for each layer of the network that the files describe.
Explanation explain(std::span<const Reports> files, const Question& question);

}  // namespace tachy::tidl
