// Weights that are codes: what can be proved of their sums, and their panels.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <tuple>

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/lowering/panels.hpp"

namespace tachy::cpu {

/// Output channel `column` as `[tap][channel]`, with zeros up to the length of `filter`. Halves
/// keep their bits.
void gather_filter(const Tensor& codes, const Filters& filters, std::int64_t column,
                   std::span<std::int16_t> filter);

/// Of integer weights; each is the worst over all filters. docs/precision.md has the rules.
struct WeightBounds {
  bool pair_safe = true;
  std::int64_t run = 0;       ///< The sum of magnitudes in one run.
  std::int64_t positive = 0;  ///< The sum of the weights above zero.
  std::int64_t negative = 0;  ///< The same below, as a magnitude.
  std::int64_t magnitude = 0;

  /// No input on this grid gives a filter a sum of a larger magnitude.
  [[nodiscard]] std::int64_t largest_sum(const Grid& input) const;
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

/// How the weights lie for one kernel: for each group, panels of `[tap][step][column][weights of a
/// step]`; after all panels, the int32 sum of each filter.
struct CodedPanels {
  CodedPanels(const Filters& of, const CodedProductKernel& kernel);

  Filters filters;
  std::int64_t width;
  std::int64_t weight_bytes;  ///< Of one weight.
  std::int64_t per_step;      ///< Weights of a column in one step.
  std::int64_t steps;         ///< For each tap.

  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] std::int64_t panel_weights() const;
  [[nodiscard]] std::int64_t panel_bytes() const { return panel_weights() * weight_bytes; }

  /// Packs one panel, and adds up its filters if `sums` is not null.
  void pack(const Tensor& codes, std::int64_t index, std::byte* panel, std::int32_t* sums) const;
  [[nodiscard]] Address pack_all(StepBuilder& step) const;
};

}  // namespace tachy::cpu
