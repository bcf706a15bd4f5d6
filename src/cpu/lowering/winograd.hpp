// A 3x3 convolution of stride 1 as (m + 2)^2 independent products on transformed tiles, with 2.25
// (m = 2) or 4 (m = 4) times fewer multiplies and 1.78 or 4 times more weights.
//
// A block of tiles is transformed once. Then, for one group of output channels at a time, all
// positions are multiplied and transformed back while their results are still in cache. Threads
// take a block each if there are enough, and otherwise share one and take a group each.
#pragma once

#include <cstdint>

#include "base/arithmetic.hpp"
#include "cpu/lowering/codes.hpp"
#include "cpu/lowering/convolution.hpp"
#include "cpu/lowering/row_product.hpp"

namespace tachy::cpu {

bool suits_winograd(const Convolution& conv);

/// Transformed numbers are counted in words of 32 bits: a float, or a pair of shorts.
struct WinogradSizes {
  WinogradSizes(const Convolution& conv, const WinogradKernels& form, std::int64_t per_word = 1);

  [[nodiscard]] std::int64_t weight_words(std::int64_t panel_width) const {
    return positions * depth * round_up(columns, panel_width);
  }

  /// The products and transforms, with the weights coming from memory.
  template <class Tile>
  [[nodiscard]] double cycles(const KernelSet& kernels, const Tile& tile) const {
    const double products =
        static_cast<double>(positions) * product_cycles(kernels, tile, tiles, depth, columns);
    // Each word of a transformed tile is computed, stored and read back through the second level.
    const std::int64_t words = round_up(depth, kernels.width) + round_up(columns, kernels.width);
    return with_cold_weights(products, weight_words(tile.columns) * float_bytes) +
           vector_cycles(kernels, tiles * positions * words, 7);
  }

  std::int64_t positions;
  std::int64_t tiles_across;
  std::int64_t tiles_down;
  std::int64_t tiles;
  std::int64_t depth;
  std::int64_t columns;
};

/// How the tiles and the panels are cut up, and where their words lie in the scratch memory.
struct WinogradSchedule {
  WinogradSchedule(const WinogradSizes& sizes, std::int64_t tile_rows, std::int64_t panel_width,
                   std::int64_t vector_width, int threads);

  std::int64_t panels;
  std::int64_t tile_stride;  ///< In the transformed input.
  std::int64_t blocks;
  std::int64_t groups;
  bool shared;  ///< Whether all threads work on each block.
  std::int64_t longest_block;
  std::int64_t group_width;
  std::int64_t input_stride;  ///< From one position to the next.
  std::int64_t product_stride;
};

/// Some transformed tiles of one position times some of its panels.
struct PositionProduct {
  std::int64_t tiles;
  std::int64_t depth;
  std::int64_t offset;  ///< Of the position, from where the table points.
  const float* panels;
  const float* afterwards;
  std::int64_t columns;
  float* sums;
  std::int64_t sum_stride;
};

/// The products of a convolution in floats.
struct FloatPositions {
  using Element = float;

  FloatPositions(StepBuilder& step, const KernelSet& kernels, const WinogradKernels& form,
                 const ProductKernel& kernel, const Convolution& conv);

  void multiply(const float* const* table, const PositionProduct& product) const;

  ProductKernel tile;
  WinogradSizes sizes;
  Address weights;  ///< `[position][panel][word of depth][panel width]`
};

template <class Positions>
class WinogradTiles {
 public:
  WinogradTiles(StepBuilder& step, const KernelSet& kernels, const WinogradKernels& form,
                const Convolution& conv, const CodedMatrix& input, const Positions& positions)
      : form_(form),
        conv_(conv),
        input_(input),
        positions_(positions),
        schedule_(positions.sizes, positions.tile.rows, positions.tile.columns, kernels.width,
                  step.threads()) {
    const std::int64_t position_bytes = sizes().positions * float_bytes;
    const std::int64_t input_bytes = position_bytes * schedule_.input_stride;
    inputs_ =
        schedule_.shared ? step.shared_scratch(input_bytes) : step.thread_scratch(input_bytes);
    products_ = step.thread_scratch(position_bytes * schedule_.product_stride);
    tables_ = step.thread_scratch(schedule_.longest_block * std::int64_t{sizeof(void*)});
  }

  [[nodiscard]] std::int64_t group_width() const { return schedule_.group_width; }

  /// `store(run, first_row, first_column, thread)` transforms a run of tiles back; the row and the
  /// column are those of `WinogradKernels::transform_output`.
  template <class Store>
  void run(const Frame& frame, const Store& store) const {
    ThreadPool& pool = frame.pool();
    if (!schedule_.shared) {
      pool.parallel_for(schedule_.blocks, [&](std::int64_t index, int thread) {
        const Range tiles = block(index);
        transform_input(frame, tiles, frame.at(inputs_, thread));
        for (std::int64_t group = 0; group < schedule_.groups; ++group) {
          finish_group(frame, tiles, group, store, thread);
        }
      });
      return;
    }
    for (std::int64_t index = 0; index < schedule_.blocks; ++index) {
      const Range tiles = block(index);
      const std::int64_t pieces = std::min<std::int64_t>(tiles.count, 2L * pool.size());
      pool.parallel_for(pieces, [&](std::int64_t piece, int /*thread*/) {
        const Range part = Range::piece(tiles.count, pieces, piece);
        transform_input(frame, {tiles.first + part.first, part.count},
                        frame.at(inputs_, 0) + part.first * schedule_.tile_stride);
      });
      pool.parallel_for(schedule_.groups, [&](std::int64_t group, int thread) {
        finish_group(frame, tiles, group, store, thread);
      });
    }
  }

 private:
  using Element = typename Positions::Element;

  [[nodiscard]] const WinogradSizes& sizes() const { return positions_.sizes; }

  [[nodiscard]] Range block(std::int64_t index) const {
    return Range::block(sizes().tiles, positions_.tile.rows, schedule_.blocks, index);
  }

  /// `visit(image, top, left, count, done)` for each run of tiles on one row.
  template <class Visit>
  void for_each_run(Range tiles, const Visit& visit) const {
    for (std::int64_t done = 0; done < tiles.count;) {
      const std::int64_t row = (tiles.first + done) / sizes().tiles_across;
      const std::int64_t left = (tiles.first + done) % sizes().tiles_across;
      const std::int64_t count = std::min(sizes().tiles_across - left, tiles.count - done);
      visit(row / sizes().tiles_down, row % sizes().tiles_down * form_.tile, left * form_.tile,
            count, done);
      done += count;
    }
  }

  void transform_input(const Frame& frame, Range tiles, float* transformed) const {
    const ops::WindowAxis& y = conv_.y;
    const ops::WindowAxis& x = conv_.x;
    const std::int64_t stride = schedule_.tile_stride;
    for_each_run(tiles, [&](auto image, auto top, auto left, auto count, auto done) {
      form_.transform_input(
          {y.input, x.input, top - y.pad_before, left - x.pad_before, count, conv_.filters.channels,
           transformed + done * stride, stride, schedule_.input_stride},
          input_.from_row(frame, image * y.input * x.input).data, input_.row_stride,
          input_.grid.zero);
    });
  }

  template <class Store>
  void finish_group(const Frame& frame, Range tiles, std::int64_t group, const Store& store,
                    int thread) const {
    const Range panels = Range::piece(schedule_.panels, schedule_.groups, group);
    const std::int64_t panel_width = positions_.tile.columns;
    const std::int64_t stride = schedule_.group_width;
    float* products = frame.at(products_, thread);
    const auto** table = frame.at<const Element*>(tables_, thread);
    point_to_rows(table, frame.at<Element>(inputs_, thread),
                  schedule_.tile_stride * float_bytes / std::int64_t{sizeof(Element)}, tiles.count);
    const auto panel_at = [&](std::int64_t position, std::int64_t panel) {
      return frame.at(positions_.weights) +
             (position * schedule_.panels + panel) * sizes().depth * panel_width;
    };
    for (std::int64_t position = 0; position < sizes().positions; ++position) {
      const float* afterwards = position + 1 < sizes().positions
                                    ? panel_at(position + 1, panels.first)
                                    : panel_at(0, panels.end() % schedule_.panels);
      positions_.multiply(table,
                          {tiles.count, sizes().depth, position * schedule_.input_stride,
                           panel_at(position, panels.first), afterwards, panels.count * panel_width,
                           products + position * schedule_.product_stride, stride});
    }

    const std::int64_t first = panels.first * panel_width;
    const std::int64_t columns = std::min(panels.count * panel_width, sizes().columns - first);
    const std::int64_t height = conv_.y.output;
    const std::int64_t width = conv_.x.output;
    for_each_run(tiles, [&](auto image, auto top, auto left, auto count, auto done) {
      store(TileRun{height, width, top, left, count, columns, products + done * stride, stride,
                    schedule_.product_stride},
            image * height * width, first, thread);
    });
  }

  WinogradKernels form_;
  Convolution conv_;
  CodedMatrix input_;
  Positions positions_;
  WinogradSchedule schedule_;
  Scratch inputs_;
  Scratch products_;
  Scratch tables_;
};

}  // namespace tachy::cpu
