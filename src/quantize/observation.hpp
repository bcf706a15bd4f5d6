// The one pass over the user's data.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "quantize/scheme.hpp"
#include "quantize/statistics.hpp"
#include "quantize/workbench.hpp"

namespace tachy::quantize {

struct Observation {
  Ranges ranges;
  std::vector<ChannelStatistics> channels;  ///< Of each product's input.
  /// A few feeds from all over the data, for what has to run more than once. So neither memory nor
  /// the time of those steps grows with the data.
  std::vector<Feed> kept;
  std::set<std::string> constant_inputs;
};

/// Runs the float graph on every feed. `precisions`, one for each product, say what is worth
/// noting.
Observation observe(const Graph& graph, std::span<const Product> products,
                    std::span<const Precision> precisions, const Scheme& scheme,
                    const FeedStream& data, const Workbench& bench);

}  // namespace tachy::quantize
