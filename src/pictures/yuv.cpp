#include <algorithm>

#include "pictures/pixels.hpp"

namespace tachy {
namespace {

constexpr int fraction_bits = 20;

/// OpenCV takes BT.601's coefficients to three decimals.
constexpr int fixed_point(double value) { return static_cast<int>(value * (1 << fraction_bits)); }

/// `Step` is the bytes from one pixel's luma to the next, and from U to V.
template <int Step>
void convert_pairs(const std::uint8_t* luma, const std::uint8_t* chroma, std::int64_t pairs,
                   std::uint8_t* rgb) {
  constexpr int half = 1 << (fraction_bits - 1);
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const int u = chroma[2 * pair * Step] - 128;
    const int v = chroma[(2 * pair + 1) * Step] - 128;
    const std::array tints{half + fixed_point(1.596) * v,
                           half - fixed_point(0.813) * v - fixed_point(0.391) * u,
                           half + fixed_point(2.018) * u};
    for (const std::int64_t x : {2 * pair, 2 * pair + 1}) {
      const int light = fixed_point(1.164) * std::max(luma[x * Step] - 16, 0);
      for (const int tint : tints) {
        *rgb++ = static_cast<std::uint8_t>(std::clamp((light + tint) >> fraction_bits, 0, 255));
      }
    }
  }
}

}  // namespace

void yuv_row_to_rgb(const Picture& picture, std::int64_t y, std::uint8_t* rgb) {
  const std::uint8_t* const row = picture.row(y).data();
  if (picture.format() == PixelFormat::yuyv) {
    convert_pairs<2>(row, row + 1, picture.width() / 2, rgb);
  } else {
    convert_pairs<1>(row, picture.row(picture.height() + y / 2).data(), picture.width() / 2, rgb);
  }
}

}  // namespace tachy
