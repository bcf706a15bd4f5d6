// The precision of each layer: what the scheme asks for, unless the numbers forbid it.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "quantize/calibration.hpp"
#include "quantize/products.hpp"
#include "quantize/scheme.hpp"

namespace tachy::quantize {

struct Assignment {
  std::vector<Precision> precisions;  ///< Of each narrowable product.
  std::vector<KeptLayer> kept;        ///< Those that had to stay FP32.
};

/// What the last pattern that matches the layer says, if any does.
std::optional<Precision> precision_by_name(const Graph& graph, const Layer& layer,
                                           const Scheme& scheme);

/// Throws if a pattern matches none of `layers`.
void check_patterns(const Graph& graph, std::span<const std::size_t> layers, const Scheme& scheme);

Assignment assign_precisions(const Graph& graph, std::span<const Product> products,
                             const Scheme& scheme, const Calibration& calibration);

/// Whether the product rounds each row of its input in each run, and so needs no range.
bool rounds_rows(const Product& product, Precision precision, const Scheme& scheme);

/// Why float16 cannot hold these finite weights; empty if it can.
std::string_view reason_against_halves(const Tensor& weights);

}  // namespace tachy::quantize
