#include "quantize/scheme.hpp"

#include <array>

namespace tachy::quantize {

// Both tables are in the order of Precision.

DataType code_of(Precision precision) {
  constexpr std::array codes{DataType::float32, DataType::float16, DataType::int16,
                             DataType::uint8};
  return codes.at(static_cast<std::size_t>(precision));
}

std::string_view title_of(Precision precision) {
  constexpr std::array<std::string_view, 4> titles{"FP32", "FP16", "INT16", "INT8"};
  return titles.at(static_cast<std::size_t>(precision));
}

}  // namespace tachy::quantize
