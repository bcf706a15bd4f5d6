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
    : tile_(tile), taps_(layers.front().filters.taps), channels_(layers.front().filters.channels) {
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
  const std::int64_t columns = std::ssize(panels_) * tile.columns;
  const std::int64_t depth = taps_ * channels_;
  schedule_ = {{rows, tile.rows, std::ssize(panels_), depth * columns * float_bytes,
                fresh_floats * float_bytes, columns * float_bytes,
                product_cycles(kernels, tile, rows, depth, columns)},
               step.threads()};
  tables_ = step.thread_scratch(longest_block() * taps_ * std::int64_t{sizeof(float*)});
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

void RowProduct::multiply(const Frame& frame, std::int64_t task, PanelProduct product,
                          const std::array<Target, most_layers>& targets) const {
  const Range part = schedule_.panels(task);
  product.taps = taps_;
  product.depth = channels_;
  product.first_row = schedule_.rows(task).first;
  for (std::int64_t index = part.first; index < part.end(); ++index) {
    const Panel& panel = panels_[index];
    product.offset = panel.offset;
    product.panel = frame.at(panel.weights);
    product.next_panel = frame.at(panels_[schedule_.next_panel(task, part, index)].weights);
    product.first_column = panel.first_column;
    product.columns = panel.columns;
    tile_.run(product, targets[panel.layer].to);
  }
}

}  // namespace tachy::cpu
