#include "quantize/assignment.hpp"

#include <algorithm>
#include <cmath>

#include <fnmatch.h>

#include "base/error.hpp"
#include "quantize/grids.hpp"

namespace tachy::quantize {
namespace {

bool matches_layer(const std::string& pattern, const Graph& graph, const Layer& layer) {
  // A name may hold brackets, which a pattern would read as a set.
  const auto matches = [&](const std::string& name) {
    return name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  const auto writes_match = [&](const Node& node) {
    return node.outputs[0] != no_value && matches(graph.values[node.outputs[0]].name);
  };
  return std::ranges::any_of(layer.sources, matches, &Source::name) ||
         std::ranges::any_of(layer.nodes, writes_match);
}

/// INT16 has one grid for all columns. Its further bits make up for that only while the factors
/// that would smooth them stay within this ratio; beyond it even INT8 is more accurate.
bool has_uneven_columns(const Graph& graph, const Product& product, const Scheme& scheme,
                        const Calibration& calibration) {
  const float most_spread = scheme.weight_bits == 8 ? 16 : 32;
  const auto* factors = entry_for(calibration.smoothing, graph.values[product.input].name);
  if (factors == nullptr || product.is_convolution || scheme.mirrors_hardware()) return false;
  const auto [least, greatest] = std::ranges::minmax(*factors);
  return greatest > most_spread * least;
}

/// Empty if there is none.
std::string_view reason_against(Precision precision, const Graph& graph, const Product& product,
                                const Scheme& scheme, const Calibration& calibration) {
  const auto range_of = [&](ValueId id) {
    return entry_for(calibration.ranges, graph.values[id].name);
  };
  const Range* input = range_of(product.input);
  if (precision == Precision::fp16) {
    for (const Range* range : {input, range_of(graph.layers[product.layer].outputs().front())}) {
      if (range != nullptr && !fits_float16(*range)) return "their tensors could overflow float16";
    }
    return reason_against_halves(graph.values[product.weights].constant);
  }
  if (precision == Precision::fp32) return {};
  if (precision == Precision::int16 && has_uneven_columns(graph, product, scheme, calibration)) {
    return "the columns of their input differ too much in size for one INT16 grid";
  }
  if (input != nullptr) return std::isfinite(input->magnitude()) ? "" : "their input is not finite";
  return rounds_rows(product, precision, scheme) ? "" : "calibration has no range for their input";
}

}  // namespace

std::optional<Precision> precision_by_name(const Graph& graph, const Layer& layer,
                                           const Scheme& scheme) {
  std::optional<Precision> precision;
  for (const LayerPrecision& rule : scheme.layer_precisions) {
    if (matches_layer(rule.pattern, graph, layer)) precision = rule.precision;
  }
  return precision;
}

void check_patterns(const Graph& graph, std::span<const std::size_t> layers, const Scheme& scheme) {
  for (const LayerPrecision& rule : scheme.layer_precisions) {
    const auto matches = [&](std::size_t index) {
      return matches_layer(rule.pattern, graph, graph.layers[index]);
    };
    if (std::ranges::any_of(layers, matches)) continue;
    fail_invalid(
        "the pattern '{}' matches no layer with weights that can be narrow; it must match the "
        "whole name of a node or of its result{}",
        rule.pattern,
        layers.empty()
            ? ""
            : fmt::format(", such as '{}'", name_of_layer(graph, graph.layers[layers.front()])));
  }
}

Assignment assign_precisions(const Graph& graph, std::span<const Product> products,
                             const Scheme& scheme, const Calibration& calibration) {
  Assignment assignment;
  for (const Product& product : products) {
    const Precision* widened = entry_for(calibration.widened, graph.values[product.result].name);
    const Precision wanted = precision_by_name(graph, graph.layers[product.layer], scheme)
                                 .value_or(widened != nullptr ? *widened : scheme.precision);
    const std::string_view reason = reason_against(wanted, graph, product, scheme, calibration);
    assignment.precisions.push_back(reason.empty() ? wanted : Precision::fp32);
    if (!reason.empty()) assignment.kept.push_back({product.layer, reason});
  }
  return assignment;
}

bool rounds_rows(const Product& product, Precision precision, const Scheme& scheme) {
  return precision == Precision::int8 && !product.is_convolution && !scheme.mirrors_hardware();
}

std::string_view reason_against_halves(const Tensor& weights) {
  float largest = 0;
  for (const float weight : weights.values<float>()) largest = std::max(largest, std::fabs(weight));
  if (largest > 65504) return "their weights overflow float16";
  // Below that, float16 has fewer than its 11 bits.
  return largest > 0 && largest < 0x1p-14F ? "their weights underflow float16" : "";
}

}  // namespace tachy::quantize
