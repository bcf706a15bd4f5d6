// All that tactics know of kernels: plain arguments, and a table of functions per instruction set.
// Strides are in elements. A kernel touches no memory beyond what its arguments describe, and a
// result's bits never depend on how the work was cut into calls.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lowering/stage_op.hpp"

namespace tachy::cpu {

// ---- Element-wise stages and epilogues

struct Stage;

struct StageBlock {
  const float* source;
  std::int64_t source_stride;
  float* target;  ///< May be the source.
  std::int64_t target_stride;
  std::int64_t first_row;  ///< Where the block lies in the operand.
  std::int64_t first_column;
  std::int64_t rows;
  std::int64_t columns;
};

using StageFunction = void (*)(const Stage&, const StageBlock&);

/// One element-wise operation on a matrix.
struct Stage {
  StageFunction run;
  const float* operand;
  std::int64_t row_stride;     ///< Of the operand; 0 repeats one row.
  std::int64_t column_stride;  ///< 1, or 0 to repeat one column.
  float alpha;
  float beta;
  const void* context;  ///< Of an external stage.
};

/// A result matrix, and what happens to each sum on its way there: in registers the bias, the
/// scale, the residual and the clamp, in that order, and then the stages while the block is in
/// cache.
struct Destination {
  float* data;
  std::int64_t stride;
  const float* bias;  ///< One per column, or null.
  const float* residual;
  std::int64_t residual_stride;
  bool prefetch;  ///< Whether the matrix is too large to be in a near cache.
  bool has_scale;
  bool has_low;
  bool has_high;
  float scale;
  float low;
  float high;
  const Stage* stages;
  int stage_count;
};

// ---- Products

/// Some rows times one panel of weights. Row r reads, for each tap t, `depth` values from
/// `rows[t * row_count + r] + offset` on; with `gather`, one tap, and value k is at `gather[k]`.
struct PanelProduct {
  const float* const* rows;
  std::int64_t row_count;
  std::int64_t taps;
  std::int64_t depth;
  std::int64_t offset;
  const std::int32_t* gather;
  const float* panel;       ///< [tap][depth][panel width]
  const float* next_panel;  ///< Fetched into cache meanwhile.
  std::int64_t first_row;   ///< Where the results go in the destination.
  std::int64_t first_column;
  std::int64_t columns;  ///< How many of the panel's columns are real.
};

inline constexpr std::int64_t peak_operand_bytes = 2048;

/// Repeats a tile's inner loop on `peak_operand_bytes` of operands, and gives the MACs it issued.
using PeakKernel = std::int64_t (*)(const std::byte* operands, std::int64_t rounds);

struct ProductKernel {
  int rows;     ///< Of the register tile.
  int columns;  ///< Of the register tile, and so the width of a panel.
  void (*run)(const PanelProduct&, const Destination&);
  PeakKernel peak;
};

// ---- Winograd convolution

/// Neighbouring tiles of one row of tiles, to or from `[position][tile][channel]`.
struct TileRun {
  std::int64_t height;  ///< Of the picture.
  std::int64_t width;
  std::int64_t top;  ///< The first tile's corner in the picture; padding lies outside it.
  std::int64_t left;
  std::int64_t tiles;
  std::int64_t channels;
  float* transformed;  ///< Channels are padded to whole vectors.
  std::int64_t tile_stride;
  std::int64_t position_stride;
};

struct WinogradKernels {
  int tile;  ///< The m of F(m, 3).
  /// From `[tap][count]` to `[position][count]`; `count` is a multiple of the vector width.
  void (*transform_weights)(const float* taps, std::int64_t count, float* transformed,
                            std::int64_t position_stride);
  /// `zero` is that of a picture of bytes.
  void (*transform_input)(const TileRun&, const void* picture, std::int64_t pixel_stride,
                          std::int32_t zero);
  /// The picture starts at `first_row` of the destination, the channels at `first_column`.
  void (*transform_output)(const TileRun&, const Destination&, std::int64_t first_row,
                           std::int64_t first_column);
};

// ---- Depthwise convolution

inline constexpr int depthwise_tile = 7;  ///< Pixels at a time; it divides the usual map widths.

/// One output row.
struct DepthwiseRow {
  const void* const* rows;  ///< The input row under each kernel row; null in the padding.
  std::int32_t zero;        ///< Of rows of bytes.
  std::int64_t pixel_stride;
  std::int64_t input_width;
  std::int64_t output_width;
  std::int64_t channels;
  std::int64_t kernel_height;
  std::int64_t kernel_width;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t pad_left;
  const float* weights;  ///< [channel / width][tap][width]; for integers, 16 bits in each 32.
  std::int64_t first_row;
};

// ---- Pooling, resizing, normalisation and copies

/// A rectangle of pixels, reduced to one.
struct PoolWindow {
  const float* first;
  std::int64_t rows;
  std::int64_t row_stride;
  std::int64_t columns;
  std::int64_t column_stride;
  std::int64_t channels;
  float scale;  ///< Of a sum.
  float* target;
  std::int64_t planes = 1;  ///< More make it a box.
  std::int64_t plane_stride = 0;
};

/// How many values become one. A NaN among them is the result.
enum class Fold : std::uint8_t { sum, squares, magnitudes, maximum, minimum };

/// A weighted sum of pixels.
struct PixelBlend {
  const float* const* pixels;
  const float* weights;
  std::int64_t count;
  std::int64_t channels;
  float* target;
};

/// Each pixel of a line is a weighted sum of `taps` pixels of another.
struct LineResampling {
  const float* source;
  std::int64_t source_stride;
  const std::int64_t* positions;  ///< [pixel][tap], like the weights
  const float* weights;
  std::int64_t taps;
  std::int64_t pixels;
  std::int64_t channels;
  float* target;
  std::int64_t target_stride;
};

struct RowBlock {
  const float* source;
  std::int64_t source_stride;
  float* target;
  std::int64_t target_stride;
  std::int64_t rows;
  std::int64_t columns;
};

struct CodedKernels;
struct DotKernels;

struct KernelSet {
  const char* name;
  int width;  ///< Floats in a vector.
  int macs_per_cycle;

  const ProductKernel* products;
  int product_count;
  const WinogradKernels* winograd;
  int winograd_count;
  void (*depthwise)(const DepthwiseRow&, const Destination&);
  /// The product for groups of this many channels, or null: a power of two below the width.
  decltype(ProductKernel::run) (*lane_product)(std::int64_t size);
  StageFunction (*stage)(StageOp);
  void (*pool_maximum)(const PoolWindow&);
  void (*pool_sum)(const PoolWindow&);
  /// The sum of squared distances from each channel's `centre`.
  void (*pool_squares)(const PoolWindow&, const float* centre);
  void (*fold_pixels)(const PoolWindow&, Fold);
  void (*blend)(const PixelBlend&);
  void (*resample)(const LineResampling&);
  void (*softmax)(const RowBlock&);
  /// The same with zero for each NaN.
  void (*guarded_softmax)(const RowBlock&);
  void (*log_softmax)(const RowBlock&);
  /// `shift` may be null.
  void (*layer_norm)(const RowBlock&, const float* scale, const float* shift, float epsilon);
  void (*rms_norm)(const RowBlock&, const float* scale, const float* shift, float epsilon);
  /// Each row becomes one value, times `scale`.
  void (*fold_rows)(const RowBlock&, Fold, float scale);
  /// Each row becomes the first position of its maximum or minimum, or of a NaN.
  void (*find_extreme)(const RowBlock&, Fold);
  void (*copy_rows)(const RowBlock&);
  /// Row r of the source becomes column r of the target.
  void (*transpose)(const RowBlock&);
  /// Only reads; `bytes` is a multiple of 1024.
  void (*stream)(const std::byte*, std::int64_t bytes);

  const CodedKernels* coded;
  const DotKernels* dots;
};

}  // namespace tachy::cpu
