#pragma once

#include <span>

#include "interop/explanation.hpp"
#include "interop/tensorrt/reports.hpp"

namespace tachy::tensorrt {

/// A row for each layer of the engine that the files describe.
Explanation explain(std::span<const Reports> files, const Question& question);

}  // namespace tachy::tensorrt
