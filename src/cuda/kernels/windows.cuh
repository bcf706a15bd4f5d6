#pragma once

#include "cuda/kernels/threads.cuh"

namespace tachy::cuda {

/// Three coordinates, from the outermost axis, and an image.
struct Pixel {
  int image;
  int at[3];
};

TACHY_INLINE Pixel output_pixel(const Windows& windows, int row) {
  Pixel pixel{};
  TACHY_UNROLL for (int axis = 2; axis >= 0; --axis) pixel.at[axis] =
      divide(row, windows.axes[axis].output);
  pixel.image = row;
  return pixel;
}

/// Where the first tap of an output pixel lies; `image` becomes that image's offset.
TACHY_INLINE Pixel window_corner(const Windows& windows, int row) {
  Pixel pixel = output_pixel(windows, row);
  pixel.image *= windows.image_stride;
  TACHY_UNROLL for (int axis = 0; axis < 3; ++axis) pixel.at[axis] =
      pixel.at[axis] * windows.axes[axis].stride - windows.axes[axis].pad;
  return pixel;
}

/// One tap of every window.
class Tap {
 public:
  TACHY_INLINE Tap(const Windows& windows, int index) : is_real_(index < windows.taps) {
    TACHY_UNROLL for (int axis = 2; axis >= 0; --axis) from_corner_[axis] =
        divide(index, windows.axes[axis].taps) * windows.axes[axis].dilation;
  }

  /// Adds the offset of the pixel under it to `offset`, unless that is padding.
  TACHY_INLINE bool locate(const Windows& windows, const Pixel& corner, int& offset) const {
    bool is_inside = is_real_;
    // It wraps around in the padding, where nobody reads it.
    auto sum = static_cast<unsigned>(offset + corner.image);
    TACHY_UNROLL for (int axis = 0; axis < 3; ++axis) {
      const Slide& slide = windows.axes[axis];
      int at = corner.at[axis] + from_corner_[axis];
      if (slide.spread.value != 1 && at > 0 && divide(at, slide.spread) != 0) is_inside = false;
      is_inside = is_inside && static_cast<unsigned>(at) < static_cast<unsigned>(slide.input);
      sum += static_cast<unsigned>(at) * static_cast<unsigned>(slide.memory_stride);
    }
    offset = static_cast<int>(sum);
    return is_inside;
  }

 private:
  bool is_real_;
  int from_corner_[3];
};

}  // namespace tachy::cuda
