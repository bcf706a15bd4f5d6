// Picture files in memory. Decoders give upright grey or RGB, and keep the high byte of 16 bits.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tachy/picture.hpp"

namespace tachy {

using FileBytes = std::span<const std::uint8_t>;

Picture decode_jpeg(FileBytes file);
Picture decode_png(FileBytes file);
Picture decode_bmp(FileBytes file);
Picture decode_webp(FileBytes file);

/// The first page.
Picture decode_tiff(FileBytes file);

/// A PNG whose samples or palette indices are numbers of classes, as uint16 of height x width.
Tensor decode_png_numbers(FileBytes file);

/// PBM, PGM and PPM, as text or binary.
Picture decode_netpbm(FileBytes file);

std::vector<std::uint8_t> encode_jpeg(const Picture& picture);
std::vector<std::uint8_t> encode_png(const Picture& picture);

/// `picture` as the orientation in `exif`, a TIFF structure, says to show it. Viewers pass over
/// damaged EXIF data, and so does this.
Picture turn_upright(const Picture& picture, FileBytes exif);
Picture turn_upright(const Picture& picture, std::size_t orientation);

}  // namespace tachy
