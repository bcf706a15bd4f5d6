// The cost formula, in cycles of one core. It describes a typical core of each instruction set and
// never the machine at hand, so a plan is the same everywhere; `--tune` is for the difference.
#pragma once

#include <cstdint>

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/lowering/tasks.hpp"
#include "graph/graph.hpp"

namespace tachy::cpu {

/// What a step may count on staying in a core's private cache: half of a small L2.
inline constexpr std::int64_t cache_budget = 256 << 10;

/// The same for the first level.
inline constexpr std::int64_t first_level_budget = 16 << 10;

/// Rows enough to pay for a call and for reading a panel, and a multiple of most tile heights.
inline constexpr std::int64_t short_block_rows = 48;

inline constexpr std::int64_t float_bytes = sizeof(float);

/// Vector operations for each vector of a softmax.
inline constexpr double softmax_operations = 18;

/// Issuing `operations` vector operations on each of `elements` floats.
double vector_cycles(const KernelSet& kernels, std::int64_t elements, double operations);

/// A product of `rows` by `depth` by `columns` on this tile, with its operands in cache.
double product_cycles(const KernelSet& kernels, const ProductKernel& tile, std::int64_t rows,
                      std::int64_t depth, std::int64_t columns);

/// The same on codes, over so many steps.
double product_cycles(const KernelSet& kernels, const CodedProductKernel& tile, std::int64_t rows,
                      std::int64_t steps, std::int64_t columns);

/// Finding the strips that a matrix unit reads, where each tap has so many steps.
double strip_cycles(std::int64_t rows, std::int64_t taps, std::int64_t steps);

/// `cycles` of arithmetic on weights that come from main memory, as they do in a real network.
double with_cold_weights(double cycles, std::int64_t weight_bytes);

/// Moving activations to or from the shared cache, where a tensor beyond the budget lives.
double traffic_cycles(std::int64_t elements);

/// The traffic of all that a layer reads and writes, constants apart.
double traffic_cycles(const Graph& graph, const Layer& layer);

}  // namespace tachy::cpu
