#pragma once

#include <cstdint>

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/lowering/panels.hpp"
#include "lowering/weight_bounds.hpp"

namespace tachy::cpu {

/// How the weights lie for one kernel: for each group, panels of `[tap][step][column][weights of a
/// step]`; after all panels, the int32 sum of each filter.
struct CodedPanels {
  CodedPanels(const Filters& of, const CodedProductKernel& kernel);

  Filters filters;
  std::int64_t width;
  std::int64_t weight_bytes;  ///< Of one weight.
  std::int64_t per_step;      ///< Weights of a column in one step.
  std::int64_t steps;         ///< For each tap.
  std::int64_t depth;         ///< The steps of all taps; for a matrix unit, whole squares of them.

  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] std::int64_t panel_weights() const;
  [[nodiscard]] std::int64_t panel_bytes() const { return panel_weights() * weight_bytes; }

  /// Packs one panel, and adds up its filters if `sums` is not null.
  void pack(const Tensor& codes, std::int64_t index, std::byte* panel, std::int32_t* sums) const;
  [[nodiscard]] Address pack_all(StepBuilder& step) const;
};

}  // namespace tachy::cpu
