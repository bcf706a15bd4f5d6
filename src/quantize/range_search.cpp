#include "quantize/range_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

namespace tachy::quantize {
namespace {

constexpr std::size_t most_searches = 8;
constexpr double least_searched_error = 0.3;  ///< Of the aim.

/// In a small plane the large values are few and each counts, so some feeds cannot show what
/// clipping them costs.
constexpr std::size_t least_searched_plane = 512;

/// In standard deviations.
constexpr std::array clip_steps{20.0, 13.0, 9.0, 6.0};

/// Some feeds can favour a range by chance, so it must leave no more than this of the error.
constexpr double clear_gain = 0.85;

double root_of_squares(std::span<const double> errors) {
  return std::sqrt(std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0));
}

/// The worst first.
std::vector<const ChannelGroup*> groups_to_search(const Draft& draft,
                                                  std::span<const double> errors,

                                                  const Observation& observation) {
  std::vector<std::size_t> products(errors.size());
  std::iota(products.begin(), products.end(), 0);
  std::ranges::stable_sort(products, std::greater{}, [&](std::size_t at) { return errors[at]; });
  std::vector<const ChannelGroup*> groups;
  for (const std::size_t product : products) {
    if (errors[product] < least_searched_error || groups.size() == most_searches) break;
    const ChannelGroup* group = draft.narrower().group_of(product);
    const ChannelStatistics& input = observation.input_of(draft.narrower().products()[product]);
    if (group != nullptr && draft.precisions()[product] == Precision::int8 &&
        input.plane_size() >= least_searched_plane && std::ranges::count(groups, group) == 0) {
      groups.push_back(group);
    }
  }
  return groups;
}

/// Clips the group further until its readers clearly do worse. Returns whether that gained.
bool search_range(Draft& draft, LayerErrors& errors, const ChannelGroup& group) {
  std::vector<double> least;
  least.reserve(group.readers.size());
  for (const std::size_t reader : group.readers) least.push_back(errors.all()[reader]);
  double best = Equalizer::unclipped;
  for (const double deviations : clip_steps) {
    draft.clip(group, deviations);
    const std::vector<double> found = errors.measure(group.readers);
    if (clear_gain * root_of_squares(found) > root_of_squares(least)) break;
    if (root_of_squares(found) < clear_gain * root_of_squares(least)) {
      best = deviations;
      least = found;
    }
  }
  draft.clip(group, best);
  for (std::size_t index = 0; index < least.size(); ++index)
    errors.record(group.readers[index], least[index]);
  return best != Equalizer::unclipped;
}

}  // namespace

std::vector<const ChannelGroup*> search_ranges(Draft& draft, LayerErrors& errors,
                                               const Observation& observation,
                                               const Workbench& bench) {
  const std::vector groups = groups_to_search(draft, errors.all(), observation);
  std::vector<const ChannelGroup*> clipped;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    if (search_range(draft, errors, *groups[index])) clipped.push_back(groups[index]);
    bench.report("choosing ranges", index + 1, groups.size());
  }
  return clipped;
}

}  // namespace tachy::quantize
