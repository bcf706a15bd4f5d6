// Writes the narrow graph of docs/reference/precision.md. It uses no data and no back end.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "quantize/calibration.hpp"
#include "quantize/products.hpp"
#include "quantize/scheme.hpp"
#include "quantize/weight_codes.hpp"

namespace tachy::quantize {

struct NarrowGraph {
  Graph graph;                  ///< The values of the original keep their ids.
  std::vector<ValueId> inputs;  ///< What each product reads now.
};

/// Calibration tries many variants of one graph, so this keeps the weights that it has encoded. The
/// arguments must outlive it, and `calibration` may change in all but its smoothing.
class Narrower {
 public:
  Narrower(const Graph& graph, std::span<const Product> products, const Scheme& scheme,
           const Calibration& calibration);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] std::span<const Product> products() const { return products_; }
  [[nodiscard]] const Scheme& scheme() const { return scheme_; }

  /// `precisions` has one for each product.
  NarrowGraph narrow(std::span<const Precision> precisions);

  const WeightCodes& codes(std::size_t product, Precision precision);

  /// What multiplies the product's input channels; often nothing does.
  [[nodiscard]] std::span<const float> factors(std::size_t product, Precision precision) const;

  /// Whether the product has a place for a bias correction.
  [[nodiscard]] bool has_bias(std::size_t product) const;

 private:
  const Graph& graph_;
  std::span<const Product> products_;
  const Scheme& scheme_;
  const Calibration& calibration_;
  Connections connections_;
  std::map<std::pair<std::size_t, Precision>, WeightCodes> codes_;
};

/// Stores large embedding tables as codes, in the precision that the scheme gives their layers.
void narrow_tables(Graph& graph, const Scheme& scheme);

}  // namespace tachy::quantize
