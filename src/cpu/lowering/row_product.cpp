#include "cpu/lowering/row_product.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tachy::cpu {

void multiply_panels(const ProductKernel& tile, PanelProduct product, std::int64_t columns,
                     const Destination& to) {
  const float* afterwards = product.next_panel;
  const std::int64_t size = product.taps * product.depth * tile.columns;
  for (std::int64_t column = 0; column < columns; column += tile.columns) {
    product.first_column = column;
    product.columns = std::min<std::int64_t>(tile.columns, columns - column);
    product.next_panel = column + tile.columns < columns ? product.panel + size : afterwards;
    tile.run(product, to);
    product.panel = product.next_panel;
  }
}

void multiply_rows(const ProductKernel& tile, const float* rows, std::int64_t stride,
                   std::int64_t count, std::int64_t depth, const float* panels,
                   std::int64_t columns, const Destination& to, std::int64_t first_row) {
  constexpr std::int64_t most_rows = 64;
  std::array<const float*, most_rows> table;
  const std::int64_t blocks = divide_up(count, most_rows / tile.rows * tile.rows);
  for (std::int64_t index = 0; index < blocks; ++index) {
    const Range block = Range::block(count, tile.rows, blocks, index);
    point_to_rows(table.data(), rows + block.first * stride, stride, block.count);
    multiply_panels(tile,
                    {.rows = table.data(),
                     .row_count = block.count,
                     .taps = 1,
                     .depth = depth,
                     .panel = panels,
                     .next_panel = panels,
                     .first_row = first_row + block.first},
                    columns, to);
  }
}

RowProduct::RowProduct(StepBuilder& step, const KernelSet& kernels, const ProductKernel& tile,
                       const Graph& graph, const std::vector<Weighted>& layers, std::int64_t rows,
                       std::int64_t fresh_floats)
    : tile_(tile),
      rows_(rows),
      taps_(layers.front().filters.taps),
      channels_(layers.front().filters.channels) {
  TACHY_ASSERT(layers.size() <= most_layers);
  for (const auto& [layer, filters] : layers) {
    Address weights = pack_filters(step, kernels, filters, tile.columns);
    for (std::int64_t group = 0; group < filters.groups; ++group) {
      for (std::int64_t column = 0; column < filters.columns; column += tile.columns) {
        panels_.push_back({weights, results_.size(), group * filters.channels,
                           group * filters.columns + column,
                           std::min<std::int64_t>(tile.columns, filters.columns - column)});
        weights.byte_offset += filters.depth() * tile.columns * float_bytes;
      }
    }
    results_.emplace_back(step, kernels, graph, *layer);
    step.count_macs(checked_multiply(rows, filters.packed_size(tile.columns)));
  }
  schedule(kernels, fresh_floats, step.threads());
  tables_ = step.thread_scratch(longest_block_ * taps_ * std::int64_t{sizeof(float*)});
}

double RowProduct::cycles(const KernelSet& kernels, const ProductKernel& tile, const Graph& graph,
                          const Weighted& weighted, std::int64_t rows) {
  const auto& [layer, filters] = weighted;
  const double arithmetic =
      static_cast<double>(filters.groups) *
          product_cycles(kernels, tile, rows, filters.depth(), filters.columns) +
      vector_cycles(kernels, rows * filters.groups * filters.columns,
                    stage_operations(epilogue_stages(graph, *layer)));
  return with_cold_weights(arithmetic, filters.packed_size(tile.columns) * float_bytes) +
         traffic_cycles(graph, *layer);
}

void RowProduct::schedule(const KernelSet& kernels, std::int64_t fresh_floats, int threads) {
  const std::int64_t columns = std::ssize(panels_) * tile_.columns;
  const std::int64_t depth = taps_ * channels_;
  const std::int64_t weight_bytes = depth * columns * float_bytes;

  // Weights that stay in cache need no long blocks, and short ones keep the rows in the first
  // level. Weights that stream should do so as seldom as the cache allows.
  const std::int64_t wanted =
      weight_bytes <= cache_budget
          ? std::max(short_block_rows, first_level_budget / float_bytes / (fresh_floats + columns))
          : std::max(short_block_rows, cache_budget / float_bytes / fresh_floats);
  const std::int64_t tiles = divide_up(rows_, tile_.rows);
  blocks_ = std::min(tiles, std::max<std::int64_t>(1, (rows_ + wanted * 3 / 4) / wanted));

  const std::int64_t tasks = task_count(product_cycles(kernels, tile_, rows_, depth, columns),
                                        tiles * std::ssize(panels_), threads);
  if (tasks > blocks_) {
    const bool share_rows = rows_ * fresh_floats >= depth * columns && tiles >= 2 * tasks;
    if (share_rows) {
      blocks_ = tasks;
    } else {
      parts_ = std::min(std::ssize(panels_), round_up(divide_up(tasks, blocks_), threads));
      blocks_ = std::clamp(std::min<std::int64_t>(tasks, threads) / parts_, blocks_, tiles);
    }
  } else if (tasks > 1) {
    blocks_ = std::min(tiles, round_up(blocks_, threads));
  }
  longest_block_ = divide_up(tiles, blocks_) * tile_.rows;
}

void RowProduct::multiply(const Frame& frame, std::int64_t task, PanelProduct product,
                          const std::array<Target, most_layers>& targets) const {
  const Range part = Range::piece(std::ssize(panels_), parts_, task / blocks_);
  const auto panel_at = [&](std::int64_t index) -> const Panel& {
    return panels_[static_cast<std::size_t>(index) % panels_.size()];
  };
  // The same thread most likely goes on to the next block of this part, or to the next part.
  const std::int64_t afterwards = (task + 1) % blocks_ != 0 ? part.first : part.end();
  product.taps = taps_;
  product.depth = channels_;
  product.first_row = block(task % blocks_).first;
  for (std::int64_t index = part.first; index < part.end(); ++index) {
    const Panel& panel = panel_at(index);
    product.offset = panel.offset;
    product.panel = frame.at(panel.weights);
    product.next_panel =
        frame.at(panel_at(index + 1 < part.end() ? index + 1 : afterwards).weights);
    product.first_column = panel.first_column;
    product.columns = panel.columns;
    tile_.run(product, targets[panel.layer].to);
  }
}

}  // namespace tachy::cpu
