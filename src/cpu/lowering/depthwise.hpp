#pragma once

#include <cstdint>

#include "cpu/lowering/convolution.hpp"

namespace tachy::cpu {

/// A depthwise convolution, one output line at a time, wherever its input lines are.
class DepthwiseLines {
 public:
  DepthwiseLines(StepBuilder& step, const KernelSet& kernels, const Convolution& conv);

  /// Its arithmetic and epilogue, with the input in cache.
  [[nodiscard]] static double cycles(const KernelSet& kernels, const Site& site,
                                     const Convolution& conv);

  /// Output line `y` goes to the rows from `first_row` on. `line_at(y)` points to an input line.
  template <class LineAt>
  void run(const Frame& frame, int thread, std::int64_t y, const LineAt& line_at,
           std::int64_t pixel_stride, const Destination& to, std::int64_t first_row) const {
    const auto** lines = frame.at<const void*>(lines_, thread);
    for (std::int64_t tap = 0; tap < y_.kernel; ++tap) {
      const std::int64_t source = y_.source(y, tap);
      lines[tap] = is_inside(y_, source) ? line_at(source) : nullptr;
    }
    DepthwiseRow row = row_;
    row.rows = lines;
    row.pixel_stride = pixel_stride;
    row.weights = frame.at(weights_);
    row.first_row = first_row;
    kernels_->depthwise(row, to);
  }

 private:
  const KernelSet* kernels_;
  ops::WindowAxis y_;
  DepthwiseRow row_;
  Address weights_;
  Scratch lines_;
};

}  // namespace tachy::cpu
