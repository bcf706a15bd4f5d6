#pragma once

#include <cstdint>

#include "cpu/lowering/convolution.hpp"

namespace tachy::cpu {

/// A depthwise convolution, one output line at a time, wherever its input lines are.
class DepthwiseLines {
 public:
  DepthwiseLines(StepBuilder& step, const KernelSet& kernels, const Convolution& conv);

  /// With another kernel, and the weights as it wants them.
  DepthwiseLines(StepBuilder& step, const KernelSet& kernels, const Convolution& conv,
                 DepthwiseKernel kernel, Address weights, const Grid& input);

  /// Panels one vector wide, with the taps for their depth.
  static Address pack_float_weights(StepBuilder& step, const KernelSet& kernels,
                                    const Convolution& conv);

  /// Its arithmetic and epilogue, with the input in cache.
  [[nodiscard]] static double cycles(const KernelSet& kernels, const Site& site,
                                     const Convolution& conv);

  /// Output line `y` goes to the rows from `first_row` on. `line_at(y)` points to an input line.
  template <class LineAt>
  void run(const Frame& frame, int thread, std::int64_t y, const LineAt& line_at,
           std::int64_t pixel_stride, const Destination& to, std::int64_t first_row) const {
    kernel_(aim(frame, thread, y, line_at, pixel_stride, first_row), to);
  }

  /// The arguments for that. `padding` is a line for a kernel that wants one.
  template <class LineAt>
  DepthwiseRow aim(const Frame& frame, int thread, std::int64_t y, const LineAt& line_at,
                   std::int64_t pixel_stride, std::int64_t first_row,
                   const void* padding = nullptr) const {
    const auto** lines = frame.at<const void*>(lines_, thread);
    for (std::int64_t tap = 0; tap < y_.kernel; ++tap) {
      const std::int64_t source = y_.source(y, tap);
      lines[tap] = is_inside(y_, source) ? line_at(source) : padding;
    }
    DepthwiseRow row = row_;
    row.rows = lines;
    row.pixel_stride = pixel_stride;
    row.weights = frame.at(weights_);
    row.first_row = first_row;
    return row;
  }

  /// Only some pixels of a line, which start with a tile.
  void run_part(DepthwiseRow row, Range pixels, const Destination& to) const {
    row.pad_left -= pixels.first * row.stride;
    row.output_width = pixels.count;
    kernel_(row, to);
  }

  [[nodiscard]] Address weights() const { return weights_; }

 private:
  DepthwiseKernel kernel_;
  ops::WindowAxis y_;
  DepthwiseRow row_;
  Address weights_;
  Scratch lines_;
};

}  // namespace tachy::cpu
