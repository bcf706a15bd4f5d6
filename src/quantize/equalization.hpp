// The factors and the ranges of one group of channels.
//
// One scale for a tensor gives a small channel few codes, though the next layer's weights may make
// it count as much as the largest. A factor on the channel gives it more codes, and has two costs:
// on data that calibration did not see, the channel is clipped sooner; and the weights of a dense
// filter, which share a scale, may become uneven. So a channel is enlarged only as far as its tail
// and its weights justify, and of several such sets of factors the one wins that leaves the least
// rounding noise in the readers' results. That may be no factors at all.
#pragma once

#include <limits>
#include <span>

#include "quantize/channel_groups.hpp"
#include "quantize/observation.hpp"

namespace tachy::quantize {

class Equalizer {
 public:
  static constexpr double unclipped = std::numeric_limits<double>::infinity();

  /// The arguments must outlive it.
  Equalizer(const Graph& graph, std::span<const Product> products, const Scheme& scheme,
            const Observation& observation)
      : graph_(graph), products_(products), scheme_(scheme), observation_(observation) {}

  /// Replaces what `calibration` says of the group. `precision` is that of its narrowest reader.
  /// Channels are clipped at so many standard `deviations` from their means.
  void choose(const ChannelGroup& group, Precision precision, double deviations,
              Calibration& calibration) const;

 private:
  const Graph& graph_;
  std::span<const Product> products_;
  const Scheme& scheme_;
  const Observation& observation_;
};

}  // namespace tachy::quantize
