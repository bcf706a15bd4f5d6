// A calibration in the making, and the graph that it gives. Each change brings along what depends
// on it: a precision its group's factors, and those the readers' bias corrections.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "quantize/equalization.hpp"
#include "quantize/narrower.hpp"
#include "quantize/observation.hpp"

namespace tachy::quantize {

class Draft {
 public:
  /// Starts with the precisions that the scheme asks for, and no clipping. The arguments must
  /// outlive it.
  Draft(const Graph& graph, std::span<const Product> products, std::span<const ChannelGroup> groups,
        const Scheme& scheme, const Observation& observation);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  [[nodiscard]] const Narrower& narrower() const { return narrower_; }
  [[nodiscard]] std::span<const Precision> precisions() const { return precisions_; }
  [[nodiscard]] const Calibration& calibration() const { return calibration_; }

  /// Clips the group's channels at so many standard deviations, while an INT8 layer reads them.
  void clip(const ChannelGroup& group, double deviations);

  /// Asks for a precision for one product. The numbers may forbid it, and then it is FP32.
  void set_precision(std::size_t product, Precision precision);

  /// The further rounds of bias correction, which any later change undoes in part.
  void refine_biases(const Workbench& bench);

  /// Without its tables.
  [[nodiscard]] Graph narrow() { return narrower_.narrow(precisions_).graph; }

 private:
  [[nodiscard]] Precision narrowest_reader(const ChannelGroup& group) const;
  void refit(const ChannelGroup& group);

  const Observation& observation_;
  Calibration calibration_;
  Narrower narrower_;
  Equalizer equalizer_;
  std::vector<Precision> precisions_;
  std::vector<double> deviations_;  ///< By group.
};

}  // namespace tachy::quantize
