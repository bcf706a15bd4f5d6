// The sliding window of convolution and pooling.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/shape.hpp"
#include "ops/fields.hpp"

namespace tachy::ops {

/// One spatial axis, with every default and `auto_pad` worked out.
struct WindowAxis {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_before = 0;
  /// Under `ceil_mode` the last window may reach past this padding.
  std::int64_t pad_after = 0;

  /// The input position under `tap` of the window at `position`; padding lies outside [0, input).
  [[nodiscard]] std::int64_t source(std::int64_t position, std::int64_t tap) const {
    return position * stride + tap * dilation - pad_before;
  }

  /// Whether each position is its own window.
  [[nodiscard]] bool is_identity() const {
    return kernel == 1 && stride == 1 && pad_before == 0 && pad_after == 0;
  }

  /// From the first tap to the last, both included.
  [[nodiscard]] std::int64_t reach() const;

  /// The taps [first, last) of the window at `position` whose sources lie in [low, high).
  struct Taps {
    std::int64_t first;
    std::int64_t last;
  };
  [[nodiscard]] Taps taps_within(std::int64_t position, std::int64_t low, std::int64_t high) const;
};

/// One to three axes, outermost first.
using Window = std::vector<WindowAxis>;

enum class AutoPad : std::uint8_t { not_set, same_upper, same_lower, valid };

/// The attributes as ONNX spells them: an empty list stands for the default.
struct WindowAttributes {
  AutoPad auto_pad = AutoPad::not_set;
  std::vector<std::int64_t> kernel_shape;
  std::vector<std::int64_t> strides;
  std::vector<std::int64_t> dilations;
  std::vector<std::int64_t> pads;  ///< All the beginnings, then all the ends.

  void declare(Fields& fields);
  void validate() const;

  /// The spatial axes of a convolution's weights, checked against `kernel_shape`.
  [[nodiscard]] std::span<const std::int64_t> kernel_of(const Shape& weights) const;

  /// As `resolve`, but with `auto_pad` and the output sizes still to be worked out.
  [[nodiscard]] Window axes(const Shape& input, std::span<const std::int64_t> kernel) const;

  /// `input` is the whole shape: batch, channels, then the spatial axes.
  [[nodiscard]] Window resolve(const Shape& input, std::span<const std::int64_t> kernel,
                               bool ceil_mode) const;
};

Shape output_shape(std::int64_t batch, std::int64_t channels, const Window& window);

/// The taps of one window.
std::int64_t kernel_area(const Window& window);

/// With the input and output sizes exchanged, as a transposed convolution and its forward one are.
Window reversed(Window window);

/// Where a tap of a window meets the input, as flat indices into the output, the kernel and the
/// input.
struct Contact {
  std::int64_t position = 0;
  std::int64_t tap = 0;
  std::int64_t source = 0;
};

/// Every contact that is not in the padding.
std::vector<Contact> contacts_of(const Window& window);

/// Depth, height and width; axes that the window lacks come first and have size one.
std::array<WindowAxis, 3> as_volume(const Window& window);

}  // namespace tachy::ops
