// Quantized and half-precision tensors stay float32 in the graph. What makes them narrow is that
// their values lie on a grid, so that a back end may keep them as short codes and lose nothing.
#pragma once

#include <cstdint>

#include "tachy/tensor.hpp"

namespace tachy {

/// The numbers that one type of code stands for: (code - zero) * scale for uint8 and int16, and
/// the code itself for float16 and float32.
struct Grid {
  DataType code = DataType::float32;
  float scale = 1;
  std::int32_t zero = 0;

  bool operator==(const Grid&) const = default;

  [[nodiscard]] bool is_narrow() const { return code != DataType::float32; }
  [[nodiscard]] bool is_integer() const {
    return code == DataType::uint8 || code == DataType::int16;
  }
};

/// The type that names a grid's precision: "int8" stands for unsigned bytes too.
constexpr DataType precision_type(const Grid& grid) {
  return grid.code == DataType::uint8 ? DataType::int8 : grid.code;
}

}  // namespace tachy
