#include "cuda/lowering/windows.hpp"

#include <numeric>

namespace tachy::cuda {

Windows windows_of(const Volume& volume, const Shape& input, const Strides& strides) {
  Windows windows{.image_stride = input[0] == 1 ? 0 : static_cast<int>(strides[0])};
  for (std::size_t axis = 0; axis < volume.size(); ++axis) {
    const ops::WindowAxis& along = volume.at(axis);
    windows.axes[axis] = {
        .input = static_cast<int>(along.input),
        .memory_stride =
            along.input == 1 ? 0 : static_cast<int>(strides[strides.size() - volume.size() + axis]),
        .output = divisor_of(along.output),
        .taps = divisor_of(along.kernel),
        .stride = static_cast<int>(along.stride),
        .dilation = static_cast<int>(along.dilation),
        .pad = static_cast<int>(along.pad_before)};
    windows.taps *= static_cast<int>(along.kernel);
  }
  return windows;
}

Windows transposed_windows_of(const Volume& volume, const Shape& input, const Strides& strides) {
  Windows windows = windows_of(volume, input, strides);
  for (Slide& slide : windows.axes) {
    slide.spread = divisor_of(slide.stride);
    slide.stride = 1;
    slide.dilation = -slide.dilation;
    slide.pad = -slide.pad;
  }
  return windows;
}

Windows rows_as_windows(std::int64_t rows, std::int64_t stride) {
  return windows_of({{{}, {}, {.input = rows, .output = rows}}}, {1, 1, rows}, {0, 0, stride});
}

std::int64_t pitch_of(const Windows& windows) {
  int pitch = windows.image_stride;
  for (const Slide& slide : windows.axes) pitch = std::gcd(pitch, slide.memory_stride);
  return pitch;
}

bool is_within_reach(const Volume& volume) {
  constexpr std::int64_t farthest = 1 << 29;
  return std::ranges::all_of(volume, [](const ops::WindowAxis& axis) {
    return std::max({axis.stride, axis.dilation, axis.reach(), std::abs(axis.pad_before),
                     axis.output}) < farthest &&
           axis.output * axis.stride < farthest;
  });
}

}  // namespace tachy::cuda
