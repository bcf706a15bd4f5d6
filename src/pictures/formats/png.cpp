#include <algorithm>
#include <new>
#include <string_view>
#include <utility>

#include <png.h>

#include "pictures/formats/formats.hpp"
#include "pictures/formats/long_jump.hpp"
#include "pictures/pixels.hpp"

namespace tachy {
namespace {

struct PngReader {
  explicit PngReader(FileBytes file) : rest(file) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  void open() {
    const auto leave = [](png_structp failed, const char* message) {
      LongJump& way_out = *static_cast<LongJump*>(png_get_error_ptr(failed));
      // libpng has no codes: its own message is "Out of memory", and zlib's "insufficient memory".
      if (std::string_view(message).ends_with(" memory")) way_out.fail_to_allocate();
      way_out.fail(message);
    };
    // Warnings are about colour profiles and text, which change no pixel here.
    png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &jump, leave,
                                 [](png_structp, const char*) {});
    info = png_create_info_struct(png);
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, &rest, [](png_structp reading, png_bytep target, std::size_t count) {
      FileBytes& unread = *static_cast<FileBytes*>(png_get_io_ptr(reading));
      if (unread.size() < count) png_error(reading, "the file is truncated");
      std::ranges::copy(unread.first(count), target);
      unread = unread.subspan(count);
    });
  }

  [[nodiscard]] FileBytes exif() const {
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    png_get_eXIf_1(png, info, &size, &data);
    return {data, size};
  }

  FileBytes rest;
  LongJump jump;
  png_structp png = nullptr;
  png_infop info = nullptr;
};

}  // namespace

Picture decode_png(FileBytes file) {
  PngReader reader(file);
  int passes = 1;
  reader.jump.guard("PNG", [&] {
    reader.open();
    png_read_info(reader.png, reader.info);
    png_set_expand(reader.png);
    png_set_strip_16(reader.png);
    png_set_strip_alpha(reader.png);
    passes = png_set_interlace_handling(reader.png);
    png_read_update_info(reader.png, reader.info);
  });

  const int channels = png_get_channels(reader.png, reader.info);
  TACHY_ASSERT(channels == 1 || channels == 3);
  Pixels pixels(channels == 1 ? PixelFormat::grey : PixelFormat::rgb,
                png_get_image_width(reader.png, reader.info),
                png_get_image_height(reader.png, reader.info));
  reader.jump.guard("PNG", [&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (std::int64_t y = 0; y < pixels.height(); ++y) {
        png_read_row(reader.png, pixels.at(0, y), nullptr);
      }
    }
    png_read_end(reader.png, reader.info);  // EXIF data may come last.
  });
  return turn_upright(std::move(pixels).finish(), reader.exif());
}

Tensor decode_png_numbers(FileBytes file) {
  PngReader reader(file);
  reader.jump.guard("PNG", [&] {
    reader.open();
    png_read_info(reader.png, reader.info);
    png_set_packing(reader.png);
    png_set_strip_alpha(reader.png);
    png_set_interlace_handling(reader.png);
    png_read_update_info(reader.png, reader.info);
  });
  const std::int64_t width = png_get_image_width(reader.png, reader.info);
  const std::int64_t height = png_get_image_height(reader.png, reader.info);
  check_picture_size(width, height);
  const std::size_t row_bytes = png_get_rowbytes(reader.png, reader.info);
  std::vector<std::uint8_t> bytes(row_bytes * height);
  std::vector<png_bytep> rows(static_cast<std::size_t>(height));
  for (std::size_t y = 0; y < rows.size(); ++y) rows[y] = &bytes[y * row_bytes];
  reader.jump.guard("PNG", [&] { png_read_image(reader.png, rows.data()); });

  const std::size_t channels = png_get_channels(reader.png, reader.info);
  const std::size_t depth = png_get_bit_depth(reader.png, reader.info) / 8;
  const auto sample = [&](std::size_t index) {
    return depth == 1 ? bytes[index] : bytes[2 * index] << 8 | bytes[2 * index + 1];
  };
  Tensor numbers(DataType::uint16, {height, width});
  for (std::size_t at = 0; std::uint16_t& number : numbers.mutable_values<std::uint16_t>()) {
    number = static_cast<std::uint16_t>(sample(at));
    if (channels == 3 && (sample(at + 1) != number || sample(at + 2) != number)) {
      fail_invalid(
          "expected the numbers of classes, as grey levels or palette indices, found colours");
    }
    at += channels;
  }
  return numbers;
}

std::vector<std::uint8_t> encode_png(const Picture& picture) {
  Pixels pixels = Pixels::rgb_copy_of(picture);
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.width()),
                  .height = static_cast<png_uint_32>(pixels.height()),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::uint8_t> file(size);
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.at(0, 0), 0, nullptr) == 0) {
    fail_invalid("cannot make a PNG: {}", image.message);
  }
  file.resize(size);
  return file;
}

}  // namespace tachy
