#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/lowering/row_product.hpp"

namespace tachy::cpu {

/// Rows times a constant matrix; or several such layers that read the same rows, as the query, key
/// and value projections do. Run as one, they fetch the rows once, and threads meet once.
struct WeightedRows {
  ValueId left;
  Layout layout;
  std::int64_t rows;
  std::int64_t depth;
  const ops::RowRounding* rounding;
  bool coded;  ///< Whether it computes on codes.
  std::vector<RowProduct::Weighted> layers;
  std::vector<std::size_t> siblings;  ///< The indices of the layers after the first.

  static std::optional<WeightedRows> of(const Site& site);

  /// `nullopt` if the layer has no sibling.
  static std::optional<WeightedRows> merged(const Site& site);

  /// `cycles` are those of the layers one by one.
  [[nodiscard]] Proposal proposal(const KernelSet& kernels, double cycles,
                                  std::function<Kernel(StepBuilder&)> lower) const;
};

}  // namespace tachy::cpu
