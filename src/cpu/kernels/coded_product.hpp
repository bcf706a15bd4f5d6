// The register-tiled product on codes. As in the float one, rows are reached through pointers; the
// multiply is a Dot's, and the sums are only stored, unless their way to codes is short.
#pragma once

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/kernels/peak.hpp"
#include "cpu/kernels/plain_store.hpp"
#include "cpu/kernels/prefetch.hpp"
#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

template <class Simd, class Tile>
class CodedTiles {
  using Dot = typename Tile::Dot;

 public:
  static void run(const CodedProduct& product) {
    // Tiles differ by one row at most: a last tile of one or two rows would wait on its own sums.
    const std::int64_t tiles = (product.row_count + Tile::rows - 1) / Tile::rows;
    const std::int64_t height = product.row_count / tiles;
    const std::int64_t taller = product.row_count % tiles;
    const std::int64_t fetches = tiles * product.taps * (product.steps / 4 * 2) + 1;
    Prefetch ahead(product.ahead, product.ahead_bytes / fetches + 1);
    if (taller != 0) run_tiles_of<Tile::rows>(height + 1, product, 0, taller, ahead);
    run_tiles_of<Tile::rows>(height, product, taller * (height + 1), tiles - taller, ahead);
  }

  static constexpr CodedProductKernel kernel{
      Dot::arithmetic, Tile::rows, Tile::vectors* Dot::columns, Dot::input_bias,
      Dot::cost,       run,        PeakProduct<Dot, Tile>::run};

 private:
  using Sum = typename Dot::Sum;
  using Quad = typename Dot::Quad;
  using Float = typename Simd::Float;

  static constexpr int vectors = Tile::vectors;
  static constexpr std::int64_t step_weights = vectors * Dot::weight_bytes;

  template <int Rows>
  TACHY_INLINE static void run_tiles_of(std::int64_t height, const CodedProduct& product,
                                        std::int64_t first, std::int64_t tiles, Prefetch& ahead) {
    if constexpr (Rows > 1) {
      if (height < Rows) {
        run_tiles_of<Rows - 1>(height, product, first, tiles, ahead);
        return;
      }
    }
    if constexpr (plain_code(Dot::arithmetic) != DataType::float32) {
      if (product.to != nullptr) return run_to_codes<Rows>(product, first, tiles, ahead);
    } else {
      if (product.in_runs) return run_in_runs<Rows>(product, first, tiles, ahead);
    }
    if constexpr (Dot::arithmetic != Arithmetic::halves)
      run_to_sums<Rows>(product, first, tiles, ahead);
  }

  template <int Rows>
  [[gnu::noinline]] static void run_to_sums(const CodedProduct& product, std::int64_t first,
                                            std::int64_t tiles, Prefetch& shared_ahead) {
    Prefetch ahead = shared_ahead;
    for (std::int64_t row = first; row < first + tiles * Rows; row += Rows) {
      Sum sums[Rows][vectors];
      clear(sums);
      accumulate_taps(sums, product, row, ahead);
      store(sums, product, row);
    }
    shared_ahead = ahead;
  }

  template <int Rows>
  [[gnu::noinline]] static void run_to_codes(const CodedProduct& product, std::int64_t first,
                                             std::int64_t tiles, Prefetch& shared_ahead) {
    Prefetch ahead = shared_ahead;
    PlainStore<Simd, plain_code(Dot::arithmetic)> codes(*product.to);
    Sum start[vectors];
    TACHY_UNROLL for (int v = 0; v < vectors; ++v) {
      start[v] = codes.start(product.first_column + v * Dot::columns);
    }
    for (std::int64_t row = first; row < first + tiles * Rows; row += Rows) {
      Sum sums[Rows][vectors];
      keep_in_memory(start);
      TACHY_UNROLL for (auto& line : sums) {
        TACHY_UNROLL for (int v = 0; v < vectors; ++v) line[v] = start[v];
      }
      accumulate_taps(sums, product, row, ahead);
      keep_in_memory(codes);
      codes.store(sums, product.first_row + row, product.first_column);
    }
    shared_ahead = ahead;
  }

  template <int Rows>
  [[gnu::noinline]] static void run_in_runs(const CodedProduct& product, std::int64_t first,
                                            std::int64_t tiles, Prefetch& shared_ahead) {
    Prefetch ahead = shared_ahead;
    for (std::int64_t row = first; row < first + tiles * Rows; row += Rows) {
      Sum sums[Rows][vectors];
      clear(sums);
      const std::byte* weights = product.panel;
      const std::byte* const* table = product.rows + row;
      std::int64_t run_left = run_steps;
      bool first_run = true;
      for (std::int64_t tap = product.taps; tap > 0; --tap, table += product.table_stride) {
        std::int64_t at = product.byte_offset;
        for (std::int64_t left = product.steps; left > 0;) {
          const std::int64_t steps = smaller(left, run_left);
          accumulate_steps(sums, table, at, at + steps * step_bytes, weights, ahead);
          at += steps * step_bytes;
          left -= steps;
          run_left -= steps;
          if (run_left == 0 || (tap == 1 && left == 0)) {
            end_run(sums, product, row, first_run);
            run_left = run_steps;
            first_run = false;
          }
        }
      }
    }
    shared_ahead = ahead;
  }

  template <int Rows>
  TACHY_INLINE static void accumulate_taps(Sum (&sums)[Rows][vectors], const CodedProduct& product,
                                           std::int64_t row, Prefetch& ahead) {
    const std::byte* weights = product.panel;
    const std::byte* const* table = product.rows + row;
    for (std::int64_t tap = product.taps; tap > 0; --tap, table += product.table_stride) {
      accumulate_steps(sums, table, product.byte_offset,
                       product.byte_offset + product.steps * step_bytes, weights, ahead);
    }
  }

  template <int Rows>
  TACHY_INLINE static void accumulate_steps(Sum (&sums)[Rows][vectors],
                                            const std::byte* const* table, std::int64_t at,
                                            std::int64_t end, const std::byte*& weights,
                                            Prefetch& ahead) {
    const std::byte* rows[Rows];
    TACHY_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = table[r];
    Quad quads[Rows];
    for (; at + 4 * step_bytes <= end; at += 4 * step_bytes, weights += 4 * step_weights) {
      TACHY_UNROLL for (int r = 0; r < Rows; ++r) quads[r] = Dot::load_quad(rows[r] + at);
      ahead.advance();
      accumulate<0>(sums, quads, weights);
      accumulate<1>(sums, quads, weights);
      ahead.advance();
      accumulate<2>(sums, quads, weights);
      accumulate<3>(sums, quads, weights);
    }
    for (; at < end; at += step_bytes, weights += step_weights) {
      TACHY_UNROLL for (int r = 0; r < Rows; ++r) quads[r] = Dot::load_step(rows[r] + at);
      accumulate<0>(sums, quads, weights);
    }
  }

  template <int Lane, int Rows>
  TACHY_INLINE static void accumulate(Sum (&sums)[Rows][vectors], const Quad (&quads)[Rows],
                                      const std::byte* weights) {
    typename Dot::Weights panel_row[vectors];
    TACHY_UNROLL for (int v = 0; v < vectors; ++v) {
      panel_row[v] = Dot::load_weights(weights + Lane * step_weights + v * Dot::weight_bytes);
    }
    TACHY_UNROLL for (int r = 0; r < Rows; ++r) {
      TACHY_UNROLL for (int v = 0; v < vectors; ++v) {
        sums[r][v] = Simd::template dot<Dot, Lane>(quads[r], panel_row[v], sums[r][v]);
      }
    }
  }

  template <int Rows>
  TACHY_INLINE static void clear(Sum (&sums)[Rows][vectors]) {
    TACHY_UNROLL for (auto& row : sums) { TACHY_UNROLL for (Sum& sum : row) sum = Sum{}; }
  }

  template <int Rows>
  TACHY_INLINE static void store(Sum (&sums)[Rows][vectors], const CodedProduct& product,
                                 std::int64_t row) {
    const std::int64_t stride = product.sum_stride;
    float* target = product.sums + row * stride;
    TACHY_UNROLL for (int r = 0; r < Rows; ++r, walk(target, stride)) {
      TACHY_UNROLL for (int v = 0; v < vectors; ++v)
          store_as(target + v * Dot::columns, sums[r][v]);
    }
  }

  /// Adds the sums to the floats in memory, and starts them afresh.
  template <int Rows>
  TACHY_INLINE static void end_run(Sum (&sums)[Rows][vectors], const CodedProduct& product,
                                   std::int64_t row, bool first_run) {
    constexpr int parts = Dot::columns / Simd::width;
    const std::int64_t stride = product.sum_stride;
    float* target = product.sums + row * stride;
    TACHY_UNROLL for (int r = 0; r < Rows; ++r, walk(target, stride)) {
      Float floats[vectors * parts];
      TACHY_UNROLL for (int v = 0; v < vectors; ++v) Dot::widen(sums[r][v], floats + v * parts);
      if (!first_run) {
        TACHY_UNROLL for (int v = 0; v < vectors * parts; ++v) {
          floats[v] += Simd::load(target + v * Simd::width);
        }
      }
      TACHY_UNROLL for (int v = 0; v < vectors * parts; ++v) {
        Simd::store(target + v * Simd::width, floats[v]);
      }
    }
    clear(sums);
  }
};

}  // namespace tachy::cpu
