// Writes the narrow graph of docs/reference/precision.md. It uses no data and no back end.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/new_values.hpp"
#include "quantize/calibration.hpp"
#include "quantize/channel_groups.hpp"
#include "quantize/products.hpp"
#include "quantize/scheme.hpp"
#include "quantize/weight_codes.hpp"

namespace tachy::quantize {

struct NarrowGraph {
  Graph graph;                  ///< The values of the original keep their ids.
  std::vector<ValueId> inputs;  ///< What each product reads now.
};

/// Calibration tries many variants of one graph, so this keeps the weights that it has encoded. The
/// arguments must outlive it, and `calibration` may change between calls.
class Narrower {
 public:
  Narrower(const Graph& graph, std::span<const Product> products,
           std::span<const ChannelGroup> groups, const Scheme& scheme,
           const Calibration& calibration);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] std::span<const Product> products() const { return products_; }
  [[nodiscard]] std::span<const ChannelGroup> groups() const { return groups_; }
  [[nodiscard]] const Scheme& scheme() const { return scheme_; }

  /// `precisions` has one for each product.
  NarrowGraph narrow(std::span<const Precision> precisions);

  /// Null for a matrix product.
  [[nodiscard]] const ChannelGroup* group_of(std::size_t product) const {
    return group_of_[product];
  }

  /// What multiplies the input channels of a product of integer precision; often nothing does.
  [[nodiscard]] std::vector<float> factors(std::size_t product, Precision precision) const;

  /// For an input that is multiplied by `factors`. Valid until the next call for the product.
  const WeightCodes& codes(std::size_t product, Precision precision,
                           const std::vector<float>& factors);

  /// Whether the product has a place for a bias correction.
  [[nodiscard]] bool has_bias(std::size_t product) const;

 private:
  struct Encoded {
    Precision precision = Precision::fp32;
    std::vector<float> factors;
    WeightCodes codes;
  };

  [[nodiscard]] const std::vector<float>* active_factors(
      const ChannelGroup* group, std::span<const Precision> precisions) const;
  void rewrite_product(Graph& graph, NewValues& values, std::size_t index, Precision precision,
                       const std::vector<float>& factors, std::span<const float> result_factors);

  const Graph& graph_;
  std::span<const Product> products_;
  std::span<const ChannelGroup> groups_;
  const Scheme& scheme_;
  const Calibration& calibration_;
  Connections connections_;
  std::vector<const ChannelGroup*> group_of_;  ///< By product.
  std::vector<Encoded> encoded_;               ///< Likewise.
};

/// Stores large embedding tables as codes, in the precision that the scheme gives their layers.
void narrow_tables(Graph& graph, const Scheme& scheme);

}  // namespace tachy::quantize
