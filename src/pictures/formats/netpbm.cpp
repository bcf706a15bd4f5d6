#include <algorithm>
#include <charconv>
#include <string_view>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "pictures/formats/formats.hpp"
#include "pictures/pixels.hpp"

namespace tachy {
namespace {

class NetpbmText {
 public:
  explicit NetpbmText(FileBytes file)
      : rest_(reinterpret_cast<const char*>(file.data()), file.size()) {}

  std::string_view take(std::int64_t count) {
    expect(count);
    const std::string_view taken = rest_.substr(0, static_cast<std::size_t>(count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void expect(std::int64_t count) const {
    if (std::ssize(rest_) < count) fail_invalid("unreadable PGM or PPM: the file is truncated");
  }

  std::int64_t number(std::size_t most_digits = std::string_view::npos) {
    skip_to(rest_.find_first_not_of(" \t\r\n\v\f"));
    while (rest_.starts_with('#')) {
      skip_to(rest_.find_first_of("\r\n"));
      skip_to(rest_.find_first_not_of(" \t\r\n\v\f"));
    }
    expect(1);
    const std::string_view digits = rest_.substr(0, most_digits);
    std::uint32_t value = 0;
    const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), value);
    if (failure != std::errc()) fail_invalid("unreadable PGM or PPM: expected a number");
    take(end - digits.begin());
    return value;
  }

  /// The one blank before binary samples, which Windows' text mode doubles.
  void skip_blank(std::int64_t sample_bytes) {
    take(rest_.starts_with("\r\n") && std::ssize(rest_) >= sample_bytes + 2 ? 2 : 1);
  }

 private:
  void skip_to(std::size_t position) { rest_.remove_prefix(std::min(position, rest_.size())); }

  std::string_view rest_;
};

Picture decode_bits(NetpbmText& text, std::int64_t width, std::int64_t height, bool binary) {
  const std::int64_t row_bytes = divide_up(width, 8);
  if (binary) text.skip_blank(row_bytes * height);
  text.expect(row_bytes * height);
  Pixels pixels(PixelFormat::grey, width, height);
  for (std::int64_t y = 0; y < height; ++y) {
    const std::string_view row = text.take(binary ? row_bytes : 0);
    for (std::int64_t x = 0; x < width; ++x) {
      const bool black = binary ? (row[x / 8] & (0x80 >> x % 8)) != 0 : text.number(1) != 0;
      *pixels.at(x, y) = black ? 0 : 255;
    }
  }
  return std::move(pixels).finish();
}

}  // namespace

Picture decode_netpbm(FileBytes file) {
  NetpbmText text(file);
  const char kind = text.take(2)[1];
  const bool binary = kind >= '4';
  const std::int64_t width = text.number();
  const std::int64_t height = text.number();
  check_picture_size(width, height);
  if (kind == '1' || kind == '4') return decode_bits(text, width, height, binary);

  const std::int64_t white = text.number();
  if (white < 1 || white > 0xFFFF) {
    fail_invalid("unreadable PGM or PPM: expected a maximum from 1 to 65535, found {}", white);
  }
  const PixelFormat format = kind == '2' || kind == '5' ? PixelFormat::grey : PixelFormat::rgb;
  const std::int64_t sample_size = binary && white > 255 ? 2 : 1;
  const std::int64_t size = width * height * bytes_per_pixel(format) * sample_size;
  if (binary) text.skip_blank(size);
  text.expect(size);

  Pixels pixels(format, width, height);
  if (binary && white == 255) {
    std::ranges::copy(text.take(size), pixels.bytes().begin());
    return std::move(pixels).finish();
  }
  for (std::uint8_t& sample : pixels.bytes()) {
    std::int64_t value = binary ? 0 : text.number();
    for (const char byte : text.take(binary ? sample_size : 0)) {
      value = value * 256 + static_cast<std::uint8_t>(byte);
    }
    value = std::min(value, white);
    sample = static_cast<std::uint8_t>(white == 0xFFFF ? value / 256
                                                       : (value * 255 + white / 2) / white);
  }
  return std::move(pixels).finish();
}

}  // namespace tachy
