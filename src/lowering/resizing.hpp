#pragma once

#include <array>
#include <optional>

#include "graph/graph.hpp"
#include "ops/resize.hpp"

namespace tachy {

inline constexpr std::int64_t most_blended_pixels = 256;

/// A float32 Resize of up to three spatial axes, in which each pixel is a blend of input pixels.
struct Resizing {
  Shape input;  ///< In five dimensions.
  std::array<ops::ResizeAxis, 3> axes;
  std::int64_t taps = 1;

  static std::optional<Resizing> of(const Graph& graph, const Node& node);
};

}  // namespace tachy
