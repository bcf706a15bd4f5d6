// What can be proved of the sums that integer weights give.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <tuple>

#include "lowering/filters.hpp"

namespace tachy {

/// A sum that int32 cannot hold is added up in runs of so many weights.
inline constexpr std::int64_t run_weights = 64;

/// Output channel `column` as `[tap][channel]`, with zeros up to the length of `filter`. Halves
/// keep their bits.
void gather_filter(const Tensor& codes, const Filters& filters, std::int64_t column,
                   std::span<std::int16_t> filter);

/// Of integer weights; each is the worst over all filters. docs/reference/precision.md has the
/// rules.
struct WeightBounds {
  bool pair_safe = true;
  std::int64_t run = 0;       ///< The sum of magnitudes in one run.
  std::int64_t positive = 0;  ///< The sum of the weights above zero.
  std::int64_t negative = 0;  ///< The same below, as a magnitude.
  std::int64_t magnitude = 0;

  /// No input on this grid gives a filter a sum of a larger magnitude.
  [[nodiscard]] std::int64_t largest_sum(const Grid& input) const;

  /// Whether int32 holds the sum of each run.
  [[nodiscard]] bool is_run_safe(const Grid& input) const;
};

/// Reads each constant once, however many tactics and plans ask about it. Thread-safe.
class WeightProofs {
 public:
  [[nodiscard]] WeightBounds bounds(const Graph& graph, const Filters& filters) const;

  /// Whether every sum's magnitude stays below `limit`.
  [[nodiscard]] bool sums_stay_below(std::int64_t limit, const Graph& graph, const Filters& filters,
                                     const Grid& input) const;

 private:
  /// The elements, and how they are seen: channels, taps, and whether depth comes first.
  using Key = std::tuple<const std::byte*, std::size_t, std::int64_t, std::int64_t, bool>;

  mutable std::mutex mutex_;
  /// Holding the tensor keeps its address from being used again.
  mutable std::map<Key, std::pair<Tensor, WeightBounds>> known_;
};

inline constexpr std::int64_t int32_limit = std::int64_t{1} << 31;

}  // namespace tachy
