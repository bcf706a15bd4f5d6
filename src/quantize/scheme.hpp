// What a user asks of the quantizer. docs/reference/quantization.md has the measurements behind the
// defaults.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tachy/engine.hpp"

namespace tachy::quantize {

struct LayerPrecision {
  std::string pattern;  ///< A name, or a shell pattern, of a node or of a tensor that it writes.
  Precision precision = Precision::fp32;

  bool operator==(const LayerPrecision&) const = default;
};

struct Scheme {
  Precision precision = Precision::fp32;
  std::vector<LayerPrecision> layer_precisions;  ///< The last one that matches a layer decides.
  int weight_bits = 16;                          ///< Of INT16 layers: 8 or 16.
  bool weight_clipping = false;
  bool symmetric = false;
  bool power_of_two = false;
  bool per_tensor = false;

  // These say what to take from the data.
  /// Of the ranges; 100 takes the extremes. Without it, each tensor's effect decides.
  std::optional<double> percentile;
  int bias_rounds = 1;
  std::optional<double> error_budget;  ///< In percent, as `ErrorMeter` measures.
  bool accepts_loss = false;

  bool operator==(const Scheme&) const = default;

  /// Other hardware has no grids that a run takes from the data, no smoothing and no equalisation.
  [[nodiscard]] bool mirrors_hardware() const { return symmetric || power_of_two || per_tensor; }
};

inline bool is_integer(Precision precision) {
  return precision == Precision::int8 || precision == Precision::int16;
}

inline bool has_byte_weights(Precision precision, const Scheme& scheme) {
  return precision == Precision::int8 || (precision == Precision::int16 && scheme.weight_bits == 8);
}

/// What a layer of this precision reads its input as.
DataType code_of(Precision precision);

/// "INT8", for messages.
std::string_view title_of(Precision precision);

}  // namespace tachy::quantize
