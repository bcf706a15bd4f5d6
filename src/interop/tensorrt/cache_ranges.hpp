#pragma once

#include <map>
#include <string>

#include "graph/graph.hpp"
#include "quantize/calibration.hpp"

namespace tachy::tensorrt {

/// How far each tensor goes to either side of zero, by name.
using Reaches = std::map<std::string, float>;

/// Ranges for the graph's tensors. Each is centred on zero, even after a ReLU, since TensorRT has
/// only signed codes. A tensor without a reach takes one from those that hold the same numbers.
quantize::Ranges complete_ranges(const Graph& graph, const Reaches& reaches);

}  // namespace tachy::tensorrt
