// What a quantized build tells its user.
#pragma once

#include <string>
#include <vector>

#include "quantize/assignment.hpp"

namespace tachy::quantize {

/// Adds how many layers have each precision, at what error, and which are wider than asked and why.
void write_notes(const Graph& graph, const Products& products, const Assignment& assignment,
                 const Scheme& scheme, const Calibration& calibration,
                 std::vector<std::string>& notes);

}  // namespace tachy::quantize
