// What a file holds, to judge by its name. Its contents decide how a picture is then decoded.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "tachy/picture.hpp"

namespace tachy {

enum class FileKind : std::uint8_t { other, picture, video, tensors };

/// For messages.
inline constexpr std::string_view picture_formats = "JPEG, PNG, WebP, TIFF, BMP, PGM or PPM";

/// With its dot, in lower case.
std::string extension_of(const std::filesystem::path& path);

FileKind kind_of_file(const std::filesystem::path& path);

/// From a PNG, the class of each pixel: uint16 of height x width.
Tensor read_class_map(const std::filesystem::path& path);

/// As `write_picture`, with a mark in the file. It replaces only a file that has this mark, since
/// a drawing is named after its source, and a photo of that name may be anywhere.
void write_drawing(const std::filesystem::path& path, const Picture& drawing);

/// Throws if `write_drawing` would refuse to replace the file.
void check_drawing_destination(const std::filesystem::path& path);

}  // namespace tachy
