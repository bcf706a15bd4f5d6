#include "pictures/picture_file.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/file_content.hpp"
#include "base/text.hpp"
#include "pictures/formats/formats.hpp"

namespace tachy {
namespace {

using namespace std::string_view_literals;

bool is_tiff(std::string_view head) {
  // The last two are BigTIFF.
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](std::string_view start) { return head.starts_with(start); });
}

FileBytes as_file(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
}

/// A comment by which a later run knows its own drawings. It follows the file's first header.
struct DrawingMark {
  std::size_t offset;
  std::string_view bytes;
};

/// A tEXt chunk after IHDR: length, type, keyword, text and CRC.
constexpr DrawingMark png_mark{33, "\0\0\0\x16tEXtComment\0Drawn by Tachy\xE8\xA1\xF1\xB0"sv};
/// A COM segment after JFIF's APP0: marker, length and text.
constexpr DrawingMark jpeg_mark{20, "\xFF\xFE\0\20Drawn by Tachy"sv};

std::vector<std::uint8_t> encode_as_named(const std::filesystem::path& path,
                                          const Picture& picture) {
  const auto encode = [&] {
    const std::string extension = extension_of(path);
    if (extension == ".png") return encode_png(picture);
    if (extension == ".jpg" || extension == ".jpeg") return encode_jpeg(picture);
    fail_invalid("expected a name that ends in .png, .jpg or .jpeg");
  };
  return with_context([&] { return path.string(); }, encode);
}

}  // namespace

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(path.extension().string());
}

FileKind kind_of_file(const std::filesystem::path& path) {
  constexpr auto pictures =
      std::to_array<std::string_view>({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif",
                                       ".tiff", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm"});
  constexpr auto videos = std::to_array<std::string_view>(
      {".mp4",  ".m4v", ".mov",  ".mkv", ".webm", ".avi",   ".mpg",  ".mpeg",
       ".ts",   ".mts", ".m2ts", ".wmv", ".asf",  ".flv",   ".ogv",  ".3gp",
       ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".y4m"});
  const std::string extension = extension_of(path);
  if (std::ranges::count(pictures, extension) != 0) return FileKind::picture;
  if (std::ranges::count(videos, extension) != 0) return FileKind::video;
  return extension == ".npy" || extension == ".npz" ? FileKind::tensors : FileKind::other;
}

Picture decode_picture(std::span<const std::byte> bytes) {
  const FileBytes file = as_file(bytes);
  const auto head =
      std::string_view(reinterpret_cast<const char*>(file.data()), file.size()).substr(0, 16);
  if (head.empty()) fail_invalid("the file is empty");
  if (head.starts_with("\xFF\xD8")) return decode_jpeg(file);
  if (head.starts_with("\x89PNG")) return decode_png(file);
  if (head.starts_with("RIFF") && head.find("WEBP") == 8) return decode_webp(file);
  if (is_tiff(head)) return decode_tiff(file);
  if (head.starts_with("BM")) return decode_bmp(file);
  if (head.size() > 1 && head[0] == 'P' && head[1] >= '1' && head[1] <= '6') {
    return decode_netpbm(file);
  }
  // These often hide behind another format's extension.
  if (head.starts_with("GIF8") || head.find("ftyp") == 4) {
    fail_unsupported("the file is {}; convert it to {}",
                     head[0] == 'G' ? "GIF" : "HEIC, AVIF or a video", picture_formats);
  }
  fail_invalid("not a {} picture", picture_formats);
}

Picture read_picture(const std::filesystem::path& path) {
  const auto file = MappedFile::open(path);
  return with_context([&] { return path.string(); }, [&] { return decode_picture(file->bytes()); });
}

Tensor read_class_map(const std::filesystem::path& path) {
  const auto file = MappedFile::open(path);
  return with_context([&] { return path.string(); },
                      [&] { return decode_png_numbers(as_file(file->bytes())); });
}

void write_picture(const std::filesystem::path& path, const Picture& picture) {
  const std::vector<std::uint8_t> bytes = encode_as_named(path, picture);
  write_file(path, std::as_bytes(std::span(bytes)));
}

void check_drawing_destination(const std::filesystem::path& path) {
  if (std::error_code missing; !is_regular_file(path, missing) || is_empty(path, missing)) return;
  check_replaceable(path, FileContent::picture);
  const auto file = MappedFile::open(path);
  const std::string_view bytes = file->chars();
  for (const auto& [offset, mark] : {png_mark, jpeg_mark}) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(mark)) return;
  }
  fail_invalid(
      "{}: a drawing would replace a picture that is not marked as one of Tachy's; choose another "
      "place, or remove the file first",
      path.string());
}

void write_drawing(const std::filesystem::path& path, const Picture& drawing) {
  check_drawing_destination(path);
  std::vector<std::uint8_t> bytes = encode_as_named(path, drawing);
  const auto& [offset, mark] = extension_of(path) == ".png" ? png_mark : jpeg_mark;
  bytes.insert(bytes.begin() + static_cast<std::ptrdiff_t>(offset), mark.begin(), mark.end());
  write_file(path, std::as_bytes(std::span(bytes)));
}

}  // namespace tachy
