// From an optimised float graph to a narrow one, in two steps. `calibrate` runs graphs on data and
// writes down what it decides; `narrow` needs only that record, and no back end.
#pragma once

#include <string>
#include <vector>

#include "quantize/calibration.hpp"
#include "quantize/channel_groups.hpp"
#include "quantize/products.hpp"
#include "quantize/scheme.hpp"
#include "quantize/workbench.hpp"

namespace tachy::quantize {

class Quantizer {
 public:
  /// `graph` must outlive it. Throws if one of the scheme's patterns matches no layer.
  Quantizer(const Graph& graph, Scheme scheme);

  /// Whether the scheme asks for this precision for any product.
  [[nodiscard]] bool uses(Precision precision) const;

  /// Throws if the error stays above what the scheme tolerates.
  [[nodiscard]] Calibration calibrate(const FeedStream& data, const Workbench& bench) const;

  /// Only the ranges, which is all that FP16 needs.
  [[nodiscard]] Calibration measure_ranges(const FeedStream& data, const Workbench& bench) const;

  /// Made-up numbers that give a graph of the usual form and speed, and wrong results.
  [[nodiscard]] Calibration placeholders() const;

  /// Throws unless the entries of a calibration from elsewhere suit the graph.
  void check(const Calibration& calibration) const;

  /// Adds to `notes` which layers are wider than asked, and why.
  [[nodiscard]] Graph narrow(const Calibration& calibration, std::vector<std::string>& notes) const;

 private:
  [[nodiscard]] std::vector<Precision> asked_precisions() const;
  void check_equalization(const Calibration& calibration) const;

  const Graph& graph_;
  Scheme scheme_;
  Products products_;
  std::vector<ChannelGroup> groups_;
};

}  // namespace tachy::quantize
