#include "cpu/lowering/cost.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "cpu/lowering/codes.hpp"

namespace tachy::cpu {
namespace {

constexpr double memory_bytes_per_cycle = 5;
constexpr double shared_cache_bytes_per_cycle = 24;
constexpr double fma_latency = 4;

double vector_issue_rate(const KernelSet& kernels) {
  return static_cast<double>(kernels.macs_per_cycle) / kernels.width;
}

/// `cost` is that of one multiply, in FMAs.
template <class Tile>
double tiled_cycles(const KernelSet& kernels, const Tile& tile, double cost, std::int64_t rows,
                    std::int64_t depth, std::int64_t columns) {
  const double height = tile.rows;
  const double vectors = static_cast<double>(tile.columns) / kernels.width;
  const double sums = height * vectors;
  const double loads = height + vectors;
  // A step of depth is bound by its multiplies, its loads or the wait for each sum's last step.
  // Fewer vector loads break ties: they are what streams through the first-level cache. A
  // multiply of several instructions also competes with the loads for being issued.
  const double step =
      std::max(std::max(sums * cost, loads) / vector_issue_rate(kernels), fma_latency) +
      0.05 * vectors + 0.1 * (cost - 1) * loads;
  const double entry_and_exit = sums + 8;
  // Rows only scale the cost, so one panel width serves all lengths and weights are packed once.
  const double tiles = std::max(static_cast<double>(rows), fma_latency) / height;
  return tiles * static_cast<double>(divide_up(columns, tile.columns)) *
         (static_cast<double>(depth) * step + entry_and_exit);
}

/// A square is multiplied in 16 cycles, but waiting for its operands takes longer.
double matrix_cycles(const CodedProductKernel& tile, std::int64_t rows, std::int64_t steps,
                     std::int64_t columns) {
  constexpr double load = 24;
  constexpr double store = 32;
  const double down = static_cast<double>(tile.rows) / matrix_size;
  const double across = static_cast<double>(tile.columns) / matrix_size;
  const double tiles = std::max(static_cast<double>(rows), fma_latency) / tile.rows;
  return tiles * static_cast<double>(divide_up(columns, tile.columns)) *
         (static_cast<double>(divide_up(steps, matrix_size)) * (down + across) * load +
          down * across * store);
}

}  // namespace

double vector_cycles(const KernelSet& kernels, std::int64_t elements, double operations) {
  return static_cast<double>(divide_up(elements, kernels.width)) * operations /
         vector_issue_rate(kernels);
}

double product_cycles(const KernelSet& kernels, const ProductKernel& tile, std::int64_t rows,
                      std::int64_t depth, std::int64_t columns) {
  return tiled_cycles(kernels, tile, 1, rows, depth, columns);
}

double product_cycles(const KernelSet& kernels, const CodedProductKernel& tile, std::int64_t rows,
                      std::int64_t steps, std::int64_t columns) {
  if (tile.is_matrix()) return matrix_cycles(tile, rows, steps, columns);
  return tiled_cycles(kernels, tile, tile.cost, rows, steps, columns);
}

double strip_cycles(std::int64_t rows, std::int64_t taps, std::int64_t steps) {
  constexpr double copy = 4;  // Of a cache line, or less.
  // Whole squares are copied only beside the padding.
  double copied = 1;
  if (steps % matrix_size == 0) copied = taps == 1 ? 0 : 0.4;
  return static_cast<double>(rows) * static_cast<double>(taps) *
         (1 + copied * copy * static_cast<double>(divide_up(steps, matrix_size)));
}

double with_cold_weights(double cycles, std::int64_t weight_bytes) {
  // Prefetching hides most of the shorter of the two.
  const double fetch = static_cast<double>(weight_bytes) / memory_bytes_per_cycle;
  return std::max(cycles, fetch) + 0.25 * std::min(cycles, fetch);
}

double traffic_cycles(std::int64_t elements) {
  const double bytes = static_cast<double>(elements) * float_bytes;
  return std::max(0.0, bytes - cache_budget) / shared_cache_bytes_per_cycle;
}

double traffic_cycles(const Graph& graph, const Layer& layer) {
  const auto cycles_of = [&](ValueId id) {
    const std::int64_t packed_together = float_bytes / code_bytes(graph.values[id].grid);
    return traffic_cycles(element_count(graph.shape(id)) / packed_together);
  };
  double cycles = cycles_of(layer.outputs().front());
  for (const ValueId id : layer.inputs()) {
    if (!graph.values[id].constant) cycles += cycles_of(id);
  }
  return cycles;
}

}  // namespace tachy::cpu
