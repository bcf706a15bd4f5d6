// The right-hand side of a product lies in panels: `[column / width][depth][width]`, the last one
// padded. A tile then reads its weights as one run of memory.
#pragma once

#include <cstdint>
#include <string>

#include "cpu/kernels/interface.hpp"
#include "ops/narrow_weights.hpp"
#include "runtime/tactic.hpp"

namespace tachy::cpu {

/// A matrix of which one stride is 1.
struct PlainMatrix {
  const float* data;
  std::int64_t depth;
  std::int64_t columns;
  std::int64_t depth_stride;
  std::int64_t column_stride;
};

/// Packs the panel that starts at `first_column`.
void pack_panel(const KernelSet& kernels, const PlainMatrix& matrix, std::int64_t first_column,
                std::int64_t width, float* panel);

/// Packs every panel.
void pack_panels(const KernelSet& kernels, const PlainMatrix& matrix, std::int64_t width,
                 float* panels);

/// Constant weights as `[group][columns][channels][taps]`, which is how Conv has them; or, if
/// `depth_first`, as one `[channels][columns]` matrix.
struct Filters {
  ValueId value = no_value;
  std::int64_t groups = 1;
  std::int64_t columns = 0;  ///< Of each group.
  std::int64_t channels = 0;
  std::int64_t taps = 1;
  bool depth_first = false;
  const ops::NarrowWeights* narrow = nullptr;  ///< Of an operator that may have codes for weights.

  [[nodiscard]] std::int64_t depth() const { return channels * taps; }

  /// The floats of all panels.
  [[nodiscard]] std::int64_t packed_size(std::int64_t width) const;

  /// Packs panel `index`, counting through the groups, with its depth in `[tap][channel]` order.
  /// `buffer` has room for a panel.
  void pack(const KernelSet& kernels, const float* plain, std::int64_t width, std::int64_t index,
            float* panel, float* buffer) const;
};

/// `StepBuilder::pack` for a packer that wants the weights as floats, even if they are codes.
Address pack_floats(StepBuilder& step, const KernelSet& kernels, const Filters& filters,
                    std::string packing, std::int64_t bytes, Packer packer);

/// All panels, one after another.
Address pack_filters(StepBuilder& step, const KernelSet& kernels, const Filters& filters,
                     std::int64_t width);

}  // namespace tachy::cpu
