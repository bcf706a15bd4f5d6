#include "lowering/weight_bounds.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace tachy {
namespace {

template <class Code>
void gather_codes(const Code* codes, const Filters& filters, std::int64_t column,
                  std::span<std::int16_t> filter) {
  const std::int64_t padded = std::ssize(filter) / filters.taps;
  const std::int64_t stride = filters.depth_first ? filters.columns : filters.taps;
  const Code* first = codes + (filters.depth_first ? column : column * filters.depth());
  for (std::int64_t tap = 0; tap < filters.taps; ++tap) {
    std::int16_t* target = filter.data() + tap * padded;
    for (std::int64_t channel = 0; channel < filters.channels; ++channel) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers
      target[channel] = first[channel * stride + tap];
    }
    std::fill(target + filters.channels, target + padded, 0);
  }
}

void widen_bounds(WeightBounds& bounds, std::span<const std::int16_t> filter) {
  std::int64_t sum = 0;
  std::int64_t magnitude = 0;
  for (std::size_t first = 0; first < filter.size(); first += run_weights) {
    const auto run =
        filter.subspan(first, std::min<std::size_t>(run_weights, filter.size() - first));
    int run_sum = 0;
    int run_magnitude = 0;
    int largest_pair = 0;
    for (std::size_t at = 0; at < run.size(); at += 2) {
      run_sum += run[at] + run[at + 1];
      run_magnitude += std::abs(run[at]) + std::abs(run[at + 1]);
      largest_pair = std::max(largest_pair, std::abs(run[at] + run[at + 1]));
    }
    sum += run_sum;
    magnitude += run_magnitude;
    bounds.run = std::max<std::int64_t>(bounds.run, run_magnitude);
    bounds.pair_safe &= largest_pair <= 128;
  }
  bounds.positive = std::max(bounds.positive, (magnitude + sum) / 2);
  bounds.negative = std::max(bounds.negative, (magnitude - sum) / 2);
  bounds.magnitude = std::max(bounds.magnitude, magnitude);
}

}  // namespace

void gather_filter(const Tensor& codes, const Filters& filters, std::int64_t column,
                   std::span<std::int16_t> filter) {
  const std::byte* data = codes.bytes().data();
  if (codes.type() == DataType::int8) {
    gather_codes(reinterpret_cast<const std::int8_t*>(data), filters, column, filter);
  } else {
    gather_codes(reinterpret_cast<const std::int16_t*>(data), filters, column, filter);
  }
}

std::int64_t WeightBounds::largest_sum(const Grid& input) const {
  if (input.code == DataType::int16) return 32768 * magnitude;
  const std::int64_t above = 255 - input.zero;
  return std::max(above * positive + input.zero * negative,
                  input.zero * positive + above * negative);
}

bool WeightBounds::is_run_safe(const Grid& input) const {
  return (input.code == DataType::uint8 ? 255 : 32768) * run < int32_limit;
}

WeightBounds WeightProofs::bounds(const Graph& graph, const Filters& filters) const {
  const Tensor& codes = graph.values[filters.value].constant;
  const Key key{codes.bytes().data(), codes.size(), filters.channels, filters.taps,
                filters.depth_first};
  const std::scoped_lock lock(mutex_);
  if (const auto found = known_.find(key); found != known_.end()) return found->second.second;

  WeightBounds bounds;
  std::vector<std::int16_t> filter(filters.taps * round_up(filters.channels, 2));
  for (std::int64_t column = 0; column < filters.groups * filters.columns; ++column) {
    gather_filter(codes, filters, column, filter);
    widen_bounds(bounds, filter);
  }
  known_.emplace(key, std::pair(codes, bounds));
  return bounds;
}

bool WeightProofs::sums_stay_below(std::int64_t limit, const Graph& graph, const Filters& filters,
                                   const Grid& input) const {
  // Most filters are too short to get there whatever their weights.
  const std::int64_t worst =
      filters.depth() * (graph.type(filters.value).type == DataType::int8 ? 128 : 32768);
  return WeightBounds{.positive = worst, .negative = worst, .magnitude = worst}.largest_sum(input) <
             limit ||
         bounds(graph, filters).largest_sum(input) < limit;
}

}  // namespace tachy
