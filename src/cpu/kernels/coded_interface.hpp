// The kernels for tensors that are kept as codes. Their products write sums to a small buffer; one
// more kernel, `finish`, takes any sums through any epilogue to any grid while they are in the
// first-level cache. Strides are in elements unless they say otherwise.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/interface.hpp"
#include "graph/grid.hpp"

namespace tachy::cpu {

/// A matrix of the grid's codes, which may be plain floats.
struct CodedRows {
  void* data;
  std::int64_t stride;
  Grid grid;
};

/// From one grid to the nearest numbers of another.
struct Conversion {
  CodedRows source;
  CodedRows target;
  std::int64_t rows;
  std::int64_t columns;
};

// ---- Epilogues

/// The uint8 grid of one row.
struct RowGrid {
  float scale;
  std::int32_t zero;
};

/// Its rows are padded to whole vectors, and are overwritten.
struct SumBlock {
  float* sums;
  std::int64_t stride;
  std::int64_t first_row;  ///< Where it lies in the destination.
  std::int64_t first_column;
  std::int64_t rows;
  std::int64_t columns;
  const RowGrid* row_grids;  ///< If each row of the input had its own.
};

/// The stages that are common enough to be done without a pass of their own.
enum class Activation : std::uint8_t { none, silu, gelu, hard_swish };

/// What happens to each sum, in this order. The arrays have an entry for each column, or are null.
struct CodedDestination {
  bool integer_sums;
  const std::int32_t* weight_sums;  ///< Subtracted, times `zero` plus that of the row's grid.
  std::int32_t zero;
  const float* scales;
  const float* bias;
  Activation activation;
  const float* factors;  ///< Only after an activation: those that equalise the result's channels.
  const Stage* stages;
  int stage_count;
  CodedRows residual;  ///< Its data may be null.
  float low;
  float high;
  CodedRows result;
  /// It has no activation or stage, and the result and any residual are bytes, or halves if the
  /// sums are floats.
  bool is_plain;
};

// ---- Products

enum class Arithmetic : std::uint8_t {
  bytes,            ///< uint8 times int8, summed in int32.
  pair_safe_bytes,  ///< The same, but exact only for pair-safe weights.
  shorts,           ///< int16 times int16, summed in int32.
  halves,           ///< float16 times float16, summed in float16 for one run.
  widened_halves,   ///< float32 times float16, summed in float32.
};

constexpr DataType weight_type(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::shorts) return DataType::int16;
  return arithmetic < Arithmetic::shorts ? DataType::int8 : DataType::float16;
}

/// The codes that a product can store by itself, to a plain destination; float32 if there are none.
constexpr DataType plain_code(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::widened_halves) return DataType::float16;
  return weight_type(arithmetic) == DataType::int8 ? DataType::uint8 : DataType::float32;
}

/// A step of depth is so much of a row.
inline constexpr std::int64_t step_bytes = 4;

/// Sums that could overflow, or drift, move to floats after so many steps: 64 weights.
inline constexpr std::int64_t run_steps = 32;

/// A matrix unit works on squares of so many rows, steps and columns.
inline constexpr int matrix_size = 16;
inline constexpr std::int64_t square_bytes = matrix_size * step_bytes;  ///< Of one of its rows.

/// So many rows, evenly spaced.
struct Strip {
  const std::byte* data;
  std::int64_t stride;
};

/// Some rows times one panel. Row r reads, for each tap t, `steps` steps from
/// `rows[t * table_stride + r] + byte_offset` on.
struct CodedProduct {
  const std::byte* const* rows;
  std::int64_t table_stride;
  std::int64_t row_count;
  std::int64_t taps;
  std::int64_t steps;
  std::int64_t byte_offset;
  const std::byte* panel;  ///< [tap][step][panel width][weights of a step]
  const std::byte* ahead;  ///< `ahead_bytes` from here on are fetched into cache meanwhile.
  std::int64_t ahead_bytes;
  bool in_runs;  ///< For shorts and halves; the sums are then floats.
  float* sums;   ///< 32 bits each, for the whole width of the panel.
  std::int64_t sum_stride;
  /// A plain destination that takes their place, if the panel is full.
  const CodedDestination* to;
  std::int64_t first_row;
  std::int64_t first_column;
  /// What a matrix unit reads instead of `rows`, as `[row / 16][tap]`. Unless a tap is whole
  /// squares, the first strip holds all taps side by side. Any padding meets zero weights.
  Strip* strips;
};

struct CodedProductKernel {
  Arithmetic arithmetic;
  int rows;
  int columns;
  int input_bias;  ///< What it takes off each input.
  float cost;      ///< Of one step for a vector's width of columns, in FMAs.
  void (*run)(const CodedProduct&);
  PeakKernel peak;
  /// Only a matrix unit has it. It fills `strips` from `rows`, and may copy each row to `copies`,
  /// whose rows are whole squares with one to spare.
  void (*find_strips)(const CodedProduct&, std::byte* copies, std::int64_t stride);

  [[nodiscard]] constexpr bool is_matrix() const { return find_strips != nullptr; }
};

// ---- Inputs

struct ValueRange {
  float low;
  float high;
};

/// Floats, each times its column's factor if there are any.
struct FactoredRows {
  const float* data;
  std::int64_t stride;
  const float* factors;
  std::int64_t rows;
  std::int64_t columns;
};

/// Up to four planes of bytes become pixels of four.
struct PlanarLine {
  const std::uint8_t* source;
  std::int64_t plane_stride;
  std::int64_t planes;
  std::int64_t pixels;
  std::uint8_t* target;
};

/// A line of pooling windows that are all alike, each reduced to one pixel of floats.
struct CodedPool {
  CodedRows source;  ///< Its stride is from one window to the next.
  std::int64_t windows;
  std::int64_t rows;
  std::int64_t row_stride;
  std::int64_t columns;
  std::int64_t column_stride;
  std::int64_t channels;
  bool maximum;
  float scale;    ///< Of a sum.
  float* target;  ///< Its pixels are padded to whole vectors.
};

/// The transformed tiles and weights are pairs of shorts, and `transform_output` gives exact sums.
struct IntegerWinogradKernels {
  WinogradKernels form;
  std::int64_t sum_limit;  ///< It is exact for sums of a smaller magnitude.
};

using DepthwiseKernel = void (*)(const DepthwiseRow&, const Destination&);
/// Straight to a plain destination of the input's codes; the channels are whole vectors.
using PlainDepthwiseKernel = void (*)(const DepthwiseRow&, const CodedDestination&);

struct CodedKernels {
  /// Gives whether it had to make an integer code of a NaN.
  bool (*convert)(const Conversion&);
  void (*finish)(const SumBlock&, const CodedDestination&);
  /// The same bits on every instruction set.
  StageFunction (*exact_stage)(StageOp);
  /// Of each row, with zero in it. `high` is NaN if the row has one.
  void (*find_ranges)(const FactoredRows&, ValueRange* ranges);
  void (*round_rows)(const FactoredRows&, const RowGrid* grids, std::uint8_t* target,
                     std::int64_t target_stride);
  void (*interleave)(const PlanarLine&);
  void (*pool)(const CodedPool&);
  /// A maximum of bytes, to pixels of the same grid instead of the pool's own target.
  void (*pool_bytes)(const CodedPool&, const CodedRows& target);
  /// These have as many entries as the set has forms of Winograd.
  const IntegerWinogradKernels* integer_winograd;
  const WinogradKernels* half_winograd;
  /// Like the two below, it only stores its sums, in whole tiles and vectors.
  DepthwiseKernel half_depthwise;
  PlainDepthwiseKernel plain_half_depthwise;
};

/// What an extension of an instruction set can do better.
struct DotKernels {
  const char* name;
  const CodedProductKernel* products;
  int product_count;
  /// It wants lines and pixels of the zero for padding, and does not take the zero off.
  DepthwiseKernel byte_depthwise;
  PlainDepthwiseKernel plain_byte_depthwise;
  DepthwiseKernel short_depthwise;
};

/// What a matrix unit adds to an instruction set.
struct MatrixKernels {
  const char* name;
  const CodedProductKernel* products;
  int product_count;
};

}  // namespace tachy::cpu
