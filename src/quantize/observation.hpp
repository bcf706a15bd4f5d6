// The one pass over the user's data.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "quantize/channel_groups.hpp"
#include "quantize/scheme.hpp"
#include "quantize/statistics.hpp"
#include "quantize/workbench.hpp"

namespace tachy::quantize {

/// What has to run more than once does so on a few feeds from all over the data. So neither memory
/// nor the time of those steps grows with the data.
struct Observation {
  Ranges ranges;
  std::map<ValueId, ChannelStatistics> planes;   ///< Of the groups' members that may get a grid.
  std::map<ValueId, ChannelStatistics> columns;  ///< Of the inputs of matrix products.
  std::vector<Feed> kept;                        ///< Some of the feeds that all this comes from.
  std::vector<Feed> held_out;                    ///< Feeds that nothing here comes from.
  std::int64_t samples = 0;                      ///< Distinct ones; a large number may be too low.
  std::set<std::string> constant_inputs;
  bool is_blank = false;  ///< See `Variety`.

  [[nodiscard]] const ChannelStatistics& input_of(const Product& product) const {
    return (product.is_convolution ? planes : columns).at(product.input);
  }
};

enum class HoldOut : std::uint8_t { none, some };

/// Runs the float graph on the feeds. `precisions`, one for each product, say what is worth noting.
Observation observe(const Graph& graph, std::span<const Product> products,
                    std::span<const ChannelGroup> groups, std::span<const Precision> precisions,
                    const Scheme& scheme, const FeedStream& data, const Workbench& bench,
                    HoldOut hold_out);

}  // namespace tachy::quantize
