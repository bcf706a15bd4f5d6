#pragma once

#include <cstdint>
#include <vector>

#include "cpu/lowering/convolution.hpp"

namespace tachy::cpu {

/// Points the rows of a PanelProduct, tap by tap, at input pixels or at zeros in the padding.
class TapPointer {
 public:
  TapPointer(StepBuilder& step, const Graph& graph, const Convolution& conv)
      : conv_(conv),
        input_(conv.read_pixels(step, graph)),
        zeros_(static_cast<std::size_t>(conv.input_channels())) {}

  /// Fills `[tap][pixel]` for these output pixels.
  void operator()(const Frame& frame, Range pixels, const float** table) const;

 private:
  void point_to_taps(const PixelRun& run, const float* data, const float** table,
                     std::int64_t table_stride) const;
  /// `line` is null in the padding.
  void point_along_line(const float* line, std::int64_t x, std::int64_t count,
                        const float** table) const;

  Convolution conv_;
  Matrices input_;
  std::vector<float> zeros_;
};

}  // namespace tachy::cpu
