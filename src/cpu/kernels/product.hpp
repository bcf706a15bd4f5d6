// The register-tiled product behind convolution, Winograd, matrix products and attention.
//
// Rows are reached through pointers, one per row and tap, so a convolution needs no im2col and its
// padding is a pointer to zeros. A sum runs over its whole depth in one register, in one order.
#pragma once

#include "cpu/kernels/epilogue.hpp"
#include "cpu/kernels/prefetch.hpp"

namespace tachy::cpu {

template <class Simd, class Tile>
class Product {
 public:
  static void run(const PanelProduct& product, const Destination& to) {
    // Tiles differ by one row at most: a last tile of one or two rows would wait on its own sums.
    const std::int64_t tiles = (product.row_count + Tile::rows - 1) / Tile::rows;
    const std::int64_t height = product.row_count / tiles;
    const std::int64_t taller = product.row_count % tiles;

    Prefetch ahead(product.next_panel, quad_bytes / tiles / 2 + 1);
    if (taller != 0) run_tiles_of<Tile::rows>(height + 1, product, to, 0, taller, ahead);
    run_tiles_of<Tile::rows>(height, product, to, taller * (height + 1), tiles - taller, ahead);
    run_stages(to, product.first_row, product.row_count, product.first_column, product.columns);
  }

 private:
  using Float = typename Simd::Float;

  static constexpr int vectors = Tile::vectors;
  static constexpr std::int64_t width = Simd::width;
  static constexpr std::int64_t panel_width = vectors * width;
  static constexpr std::int64_t quad_bytes = 4 * panel_width * sizeof(float);

  template <int Rows>
  TACHY_INLINE static void run_tiles_of(std::int64_t height, const PanelProduct& product,
                                        const Destination& to, std::int64_t first,
                                        std::int64_t tiles, Prefetch& ahead) {
    if constexpr (Rows > 1) {
      if (height < Rows) {
        run_tiles_of<Rows - 1>(height, product, to, first, tiles, ahead);
        return;
      }
    }
    if (product.gather != nullptr) {
      run_tiles<Rows, true>(product, to, first, tiles, ahead);
    } else {
      run_tiles<Rows, false>(product, to, first, tiles, ahead);
    }
  }

  template <int Rows, bool Gathered>
  [[gnu::noinline]] static void run_tiles(const PanelProduct& product, const Destination& to,
                                          std::int64_t first, std::int64_t tiles,
                                          Prefetch& shared_ahead) {
    Prefetch ahead = shared_ahead;
    float bias[panel_width];
    TACHY_UNROLL for (int v = 0; v < vectors; ++v) {
      Simd::store(bias + v * width, load_bias<Simd>(to, product.first_column + v * width,
                                                    product.columns - v * width));
    }
    for (std::int64_t row = first; row < first + tiles * Rows; row += Rows) {
      Float sums[Rows][vectors];
      TACHY_UNROLL for (int r = 0; r < Rows; ++r) {
        TACHY_UNROLL for (int v = 0; v < vectors; ++v) sums[r][v] = Simd::load(bias + v * width);
      }
      if (to.prefetch)
        prefetch_tile<Rows, panel_width>(to, product.first_row + row, product.first_column);
      if constexpr (Gathered) {
        accumulate_gathered(sums, product, row);
      } else {
        accumulate_taps(sums, product, row, ahead);
      }
      store_tile<Simd>(to, product.first_row + row, Rows, product.first_column, product.columns,
                       sums);
    }
    shared_ahead = ahead;
  }

  template <int Rows>
  TACHY_INLINE static void accumulate_taps(Float (&sums)[Rows][vectors],
                                           const PanelProduct& product, std::int64_t row,
                                           Prefetch& ahead) {
    const float* weights = product.panel;
    const float* const* table = product.rows + row;
    for (std::int64_t tap = product.taps; tap > 0; --tap, table += product.row_count) {
      const float* rows[Rows];
      TACHY_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = table[r];
      std::int64_t k = product.offset;
      const std::int64_t end = k + product.depth;
      for (; k + 4 <= end; k += 4, weights += 4 * panel_width) {
        typename Simd::Quad quads[Rows];
        TACHY_UNROLL for (int r = 0; r < Rows; ++r) quads[r] = Simd::load_quad(rows[r] + k);
        TACHY_UNROLL for (int lane = 0; lane < 4; ++lane) {
          if (lane % 2 == 0) ahead.advance();
          accumulate(sums, weights + lane * panel_width,
                     [&](int r) { return Simd::broadcast_lane(quads[r], lane); });
        }
      }
      for (; k < end; ++k, weights += panel_width) {
        accumulate(sums, weights, [&](int r) { return Simd::broadcast(rows[r][k]); });
      }
    }
  }

  template <int Rows>
  TACHY_INLINE static void accumulate_gathered(Float (&sums)[Rows][vectors],
                                               const PanelProduct& product, std::int64_t row) {
    const float* rows[Rows];
    TACHY_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = product.rows[row + r];
    const float* weights = product.panel;
    for (std::int64_t k = 0; k < product.depth; ++k, weights += panel_width) {
      const std::int64_t at = product.gather[k];
      accumulate(sums, weights, [&](int r) { return Simd::broadcast(rows[r][at]); });
    }
  }

  /// One step of depth: every row's value times one row of the panel.
  template <int Rows, class ValueOfRow>
  TACHY_INLINE static void accumulate(Float (&sums)[Rows][vectors], const float* weights,
                                      ValueOfRow value_of_row) {
    Float panel_row[vectors];
    TACHY_UNROLL for (int v = 0; v < vectors; ++v) panel_row[v] = Simd::load(weights + v * width);
    TACHY_UNROLL for (int r = 0; r < Rows; ++r) {
      const Float value = value_of_row(r);
      TACHY_UNROLL for (int v = 0; v < vectors; ++v) {
        sums[r][v] = Simd::multiply_accumulate(value, panel_row[v], sums[r][v]);
      }
    }
  }
};

}  // namespace tachy::cpu
