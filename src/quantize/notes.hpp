// What a quantized build tells its user.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "quantize/assignment.hpp"

namespace tachy::quantize {

/// Fewer can neither show the ranges nor judge them.
inline constexpr std::int64_t least_trusted_samples = 8;

/// Throws, with what can be done, unless the scheme tolerates the verdict.
void expect_tolerable(const Graph& graph, std::span<const Product> products,
                      std::span<const Precision> precisions, const Scheme& scheme,
                      const Verdict& verdict);

/// Why an engine's results may be wrong. It stores these.
std::vector<std::string> accuracy_warnings(const Scheme& scheme, const Calibration& calibration);

/// Adds how many layers have each precision, at what error, and which are wider than asked and why.
void write_notes(const Graph& graph, const Products& products, const Assignment& assignment,
                 const Scheme& scheme, const Calibration& calibration,
                 std::vector<std::string>& notes);

}  // namespace tachy::quantize
