#include "cpu/lowering/tap_pointer.hpp"

#include <algorithm>

#include "cpu/lowering/row_product.hpp"

namespace tachy::cpu {

void TapPointer::operator()(const Frame& frame, Range pixels, const float** table) const {
  const float* data = input_.at(frame);
  if (conv_.is_pointwise()) {
    point_to_rows(table, data + pixels.first * input_.row_stride, input_.row_stride, pixels.count);
  } else {
    conv_.for_each_run(pixels, [&](const PixelRun& run) {
      point_to_taps(run, data, table + run.done, pixels.count);
    });
  }
}

void TapPointer::point_to_taps(const PixelRun& run, const float* data, const float** table,
                               std::int64_t table_stride) const {
  for (std::int64_t tap_z = 0; tap_z < conv_.z.kernel; ++tap_z) {
    for (std::int64_t tap_y = 0; tap_y < conv_.y.kernel; ++tap_y) {
      const std::int64_t z = conv_.z.source(run.z, tap_z);
      const std::int64_t y = conv_.y.source(run.y, tap_y);
      const bool real = is_inside(conv_.z, z) && is_inside(conv_.y, y);
      const std::int64_t line = real ? (run.image * conv_.z.input + z) * conv_.y.input + y : 0;
      const float* pixels = real ? data + line * conv_.x.input * input_.row_stride : nullptr;
      for (std::int64_t tap_x = 0; tap_x < conv_.x.kernel; ++tap_x, table += table_stride) {
        point_along_line(pixels, conv_.x.source(run.x, tap_x), run.count, table);
      }
    }
  }
}

void TapPointer::point_along_line(const float* line, std::int64_t x, std::int64_t count,
                                  const float** table) const {
  const std::int64_t step = conv_.x.stride;
  const float** end = table + count;
  if (line != nullptr) {
    for (; table != end && x < 0; x += step) *table++ = zeros_.data();
    for (; table != end && x + (end - table - 1) * step >= conv_.x.input; --end) {
      end[-1] = zeros_.data();
    }
    if (table != end) {
      point_to_rows(table, line + x * input_.row_stride, step * input_.row_stride, end - table);
    }
  } else {
    std::fill(table, end, zeros_.data());
  }
}

}  // namespace tachy::cpu
