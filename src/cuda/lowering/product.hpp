// What convolutions and matrix products share on their way to the product kernel.
#pragma once

#include <cstdint>
#include <optional>

#include "cuda/lowering/chain.hpp"
#include "cuda/lowering/method.hpp"
#include "cuda/lowering/windows.hpp"
#include "lowering/matrix_product.hpp"

namespace tachy::cuda {

/// All that follows a product's sums.
class ProductResult {
 public:
  /// A product of integers also needs `scale`, and perhaps `subtract_zeros`.
  ProductResult(StepBuilder& step, const Graph& graph, const Layer& layer);

  void scale(StepBuilder& step, const Filters& filters, float input_scale);

  /// For multiplied codes that are too high by `zero`, and by that of their row's own grid.
  void subtract_zeros(StepBuilder& step, const Filters& filters, int zero);

  [[nodiscard]] Scaling scaling(const Frame& frame, Access access = {}) const;
  [[nodiscard]] Epilogue epilogue(const Frame& frame, Access access = {}) const {
    return chain_.bind(frame, access);
  }

 private:
  Chain chain_;
  std::optional<std::size_t> bias_;
  std::optional<Address> scales_;
  std::optional<Address> weight_sums_;
  int zero_ = 0;
};

/// One side of a product, or a batch of such.
struct Factor {
  Placement placement;  ///< Its strides are over the batch, and then along the depth.
  std::int64_t row_stride = 0;

  /// A row for each row of the left operand, or for each column of the right one.
  static Factor left_of(StepBuilder& step, const Graph& graph, const MatrixProduct& product);
  static Factor right_of(StepBuilder& step, const Graph& graph, const MatrixProduct& product);
};

/// Factors that go through one batch together.
class Factors {
 public:
  explicit Factors(const Shape& batch, const std::vector<Factor>& factors);

  [[nodiscard]] Loops batch() const { return walk_.rows(); }
  [[nodiscard]] Matrices bind(const Frame& frame, std::size_t factor, Access access = {}) const;

 private:
  Walk walk_;
  std::vector<std::int64_t> row_strides_;
};

/// The sizes of a product, and the tile that cuts it up.
struct Tiling {
  ProductTile tile;
  std::int64_t matrices = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t channels = 1;
  std::int64_t taps = 1;
  bool in_runs = false;

  [[nodiscard]] std::int64_t padded_channels() const;
  [[nodiscard]] std::int64_t slice_depth() const {
    return std::int64_t{slice_chunks} * chunk_depth(tile.multiplier);
  }
  [[nodiscard]] std::int64_t slices() const {
    return divide_up(taps * padded_channels(), slice_depth());
  }
  [[nodiscard]] std::int64_t blocks() const {
    return matrices * divide_up(rows, tile.rows) * divide_up(columns, tile.columns);
  }
  [[nodiscard]] double cycles(const Site& site) const;
};

class TiledProduct {
 public:
  /// Times constant filters. With `own_grids`, a run says where the rows' grids are.
  TiledProduct(StepBuilder& step, const Site& site, const Tiling& tiling, const Method& method,
               const Factor& left, const Windows& windows, const Filters& filters,
               bool own_grids = false);

  /// A batch of computed matrices.
  TiledProduct(StepBuilder& step, const Site& site, const Tiling& tiling,
               const MatrixProduct& product);

  ProductLaunch operator()(const Frame& frame) const;

 private:
  TiledProduct(StepBuilder& step, const Site& site, const Tiling& tiling, const Shape& batch,
               const std::vector<Factor>& factors);

  ProductLaunch sizes_;
  Factors factors_;
  ProductResult result_;
};

}  // namespace tachy::cuda
