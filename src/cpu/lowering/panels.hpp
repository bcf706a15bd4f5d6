// The right-hand side of a product lies in panels: `[column / width][depth][width]`, the last one
// padded. A tile then reads its weights as one run of memory.
#pragma once

#include <cstdint>
#include <string>

#include "cpu/kernels/interface.hpp"
#include "lowering/filters.hpp"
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

void pack_panels(const KernelSet& kernels, const PlainMatrix& matrix, std::int64_t width,
                 float* panels);

/// Packs panel `index`, counting through the groups, with its depth in `[tap][channel]` order.
/// `buffer` has room for a panel.
void pack_filter_panel(const KernelSet& kernels, const Filters& filters, const float* plain,
                       std::int64_t width, std::int64_t index, float* panel, float* buffer);

/// `StepBuilder::pack` for a packer that wants the weights as floats, even if they are codes.
Address pack_floats(StepBuilder& step, const KernelSet& kernels, const Filters& filters,
                    std::string packing, std::int64_t bytes, Packer packer);

/// All panels, one after another.
Address pack_filters(StepBuilder& step, const KernelSet& kernels, const Filters& filters,
                     std::int64_t width);

}  // namespace tachy::cpu
