#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cpu/lowering/convolution.hpp"
#include "cpu/lowering/row_product.hpp"

namespace tachy::cpu {

/// A convolution as a product whose rows are output pixels. For each tap a row points at an input
/// pixel where it lies, or at a pixel of padding.
template <class Element>
struct TapTable {
  Convolution conv;
  std::int64_t pixel_stride;
  std::vector<Element> padding;

  /// Fills `[tap][pixel]`.
  void point(const Element* data, Range pixels, const Element** table) const {
    if (conv.is_pointwise()) {
      point_to_rows(table, data + pixels.first * pixel_stride, pixel_stride, pixels.count);
      return;
    }
    conv.for_each_run(pixels, [&](const PixelRun& run) {
      const Element** taps = table + run.done;
      conv.for_each_line(run, [&](std::int64_t line) {
        const Element* first = line < 0 ? nullptr : data + line * conv.x.input * pixel_stride;
        for (std::int64_t tap = 0; tap < conv.x.kernel; ++tap, taps += pixels.count) {
          point_along_line(first, conv.x.source(run.x, tap), run.count, taps);
        }
      });
    });
  }

  /// `line` is null in the padding.
  void point_along_line(const Element* line, std::int64_t x, std::int64_t count,
                        const Element** table) const {
    const std::int64_t step = conv.x.stride;
    const Element** end = table + count;
    if (line == nullptr) {
      std::fill(table, end, padding.data());
      return;
    }
    for (; table != end && x < 0; x += step) *table++ = padding.data();
    for (; table != end && x + (end - table - 1) * step >= conv.x.input; --end) {
      end[-1] = padding.data();
    }
    if (table != end)
      point_to_rows(table, line + x * pixel_stride, step * pixel_stride, end - table);
  }
};

/// The same for an input of floats.
class TapPointer {
 public:
  TapPointer(StepBuilder& step, const Graph& graph, const Convolution& conv)
      : input_(conv.read_pixels(step, graph)),
        taps_{conv, input_.row_stride, std::vector<float>(conv.input_channels())} {}

  void operator()(const Frame& frame, Range pixels, const float** table) const {
    taps_.point(input_.at(frame), pixels, table);
  }

 private:
  Matrices input_;
  TapTable<float> taps_;
};

/// A pointer is written once, and read once for each panel.
inline double pointing_cycles(const Convolution& conv, std::int64_t taps,
                              std::int64_t panel_width) {
  const std::int64_t panels = conv.filters.groups * divide_up(conv.filters.columns, panel_width);
  return static_cast<double>(conv.output_pixels()) * static_cast<double>(taps) *
         (0.7 + 0.3 * static_cast<double>(panels));
}

}  // namespace tachy::cpu
