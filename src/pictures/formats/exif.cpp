#include <algorithm>
#include <utility>

#include "pictures/formats/formats.hpp"
#include "pictures/pixels.hpp"

namespace tachy {
namespace {

/// From 1, upright, to 8; anything else if there is none.
std::size_t orientation_in(FileBytes exif) {
  const bool big_endian = !exif.empty() && exif[0] == 'M';
  const auto number = [&](std::size_t offset, std::size_t size) {
    std::size_t value = 0;
    for (std::size_t index = 0; index < size && offset + size <= exif.size(); ++index) {
      value = value << 8U | exif[offset + (big_endian ? index : size - 1 - index)];
    }
    return value;
  };
  constexpr std::size_t entry_size = 12;  // tag, type, count and value
  constexpr std::size_t orientation_tag = 0x112;
  constexpr std::size_t long_type = 4;
  const std::size_t directory = number(4, 4);
  for (std::size_t index = 0; index < number(directory, 2); ++index) {
    const std::size_t entry = directory + 2 + index * entry_size;
    if (number(entry, 2) == orientation_tag) {
      return number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    }
  }
  return 0;
}

}  // namespace

Picture turn_upright(const Picture& picture, FileBytes exif) {
  return turn_upright(picture, orientation_in(exif));
}

Picture turn_upright(const Picture& picture, std::size_t orientation) {
  if (orientation < 2 || orientation > 8) return picture;
  // The stored picture is mirrored, and then its rows become columns.
  const bool mirror_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirror_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transpose = orientation >= 5;

  const std::int64_t width = picture.width();
  const std::int64_t height = picture.height();
  const int size = bytes_per_pixel(picture.format());
  Pixels upright(picture.format(), transpose ? height : width, transpose ? width : height);
  for (std::int64_t y = 0; y < height; ++y) {
    const std::uint8_t* const row = picture.row(mirror_y ? height - 1 - y : y).data();
    for (std::int64_t x = 0; x < width; ++x) {
      std::copy_n(row + (mirror_x ? width - 1 - x : x) * size, size,
                  transpose ? upright.at(y, x) : upright.at(x, y));
    }
  }
  return std::move(upright).finish();
}

}  // namespace tachy
