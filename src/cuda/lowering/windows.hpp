#pragma once

#include <array>
#include <cstdint>

#include "cuda/lowering/walk.hpp"
#include "ops/window.hpp"

namespace tachy::cuda {

using Volume = std::array<ops::WindowAxis, 3>;

/// The strides are those of the input: images, channels, and the last axes of the volume.
Windows windows_of(const Volume& volume, const Shape& input, const Strides& strides);

/// The windows that gather a transposed convolution's result; `volume` is the operator's own.
Windows transposed_windows_of(const Volume& volume, const Shape& input, const Strides& strides);

/// The rows of a matrix, as windows of one tap.
Windows rows_as_windows(std::int64_t rows, std::int64_t stride);

/// A divisor of the offset of every pixel.
std::int64_t pitch_of(const Windows& windows);

/// Whether every size and position of the windows fits an int.
bool is_within_reach(const Volume& volume);

}  // namespace tachy::cuda
