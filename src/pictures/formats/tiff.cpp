#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>

#include <tiffio.h>

#include "base/error.hpp"
#include "pictures/formats/formats.hpp"
#include "pictures/pixels.hpp"

namespace tachy {
namespace {

/// Keeps the first error that libtiff reports on this thread. The handlers are global before
/// libtiff 4.5, so whatever is not about our own file goes on to the host program's.
class TiffErrors {
 public:
  TiffErrors() {
    [[maybe_unused]] static const bool is_installed = [] {
      host_error = TIFFSetErrorHandler(on_error);
      host_warning = TIFFSetWarningHandler(on_warning);
      return true;
    }();
    current = this;
  }
  TiffErrors(const TiffErrors&) = delete;
  TiffErrors& operator=(const TiffErrors&) = delete;
  ~TiffErrors() { current = nullptr; }

  void expect(bool is_sound) const {
    if (is_sound && first_[0] == '\0') return;
    fail_invalid("the TIFF is truncated, damaged or of an unsupported kind: {}", first_.data());
  }

 private:
  [[gnu::format(printf, 2, 0)]] static void on_error(const char* module, const char* format,
                                                     va_list arguments) {
    if (current == nullptr) {
      if (host_error != nullptr) host_error(module, format, arguments);
    } else if (current->first_[0] == '\0') {
      std::vsnprintf(current->first_.data(), current->first_.size(), format, arguments);
    }
  }

  /// Warnings are about unknown tags, but for libjpeg's, which then makes up pixels.
  [[gnu::format(printf, 2, 0)]] static void on_warning(const char* module, const char* format,
                                                       va_list arguments) {
    if (current == nullptr) {
      if (host_warning != nullptr) host_warning(module, format, arguments);
    } else if (module != nullptr && std::string_view(module) == "JPEGLib") {
      on_error(module, format, arguments);
    }
  }

  static inline TIFFErrorHandler host_error = nullptr;
  static inline TIFFErrorHandler host_warning = nullptr;
  static inline thread_local TiffErrors* current = nullptr;
  std::array<char, 256> first_{};
};

struct TiffStream {
  static TiffStream& of(thandle_t handle) { return *static_cast<TiffStream*>(handle); }

  static tmsize_t read(thandle_t handle, void* target, tmsize_t count) {
    auto& [file, position, is_cut] = of(handle);
    const FileBytes rest = file.subspan(std::min<toff_t>(position, file.size()));
    is_cut |= count > std::ssize(rest);
    count = std::min(count, std::ssize(rest));
    std::copy_n(rest.begin(), count, static_cast<std::uint8_t*>(target));
    position += count;
    return count;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    auto& [file, position, is_cut] = of(handle);
    if (origin != SEEK_CUR) position = origin == SEEK_END ? file.size() : 0;
    return position += offset;
  }

  FileBytes file;
  toff_t position = 0;
  bool is_cut = false;
};

using TiffFile = std::unique_ptr<TIFF, void (*)(TIFF*)>;

TiffFile open_tiff(TiffStream& stream) {
  return {TIFFClientOpen(
              "picture", "rm", &stream, TiffStream::read,
              [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, TiffStream::seek,
              [](thandle_t) { return 0; },
              [](thandle_t handle) { return toff_t{TiffStream::of(handle).file.size()}; }, nullptr,
              nullptr),
          TIFFClose};
}

template <class Value>
Value tiff_field(TIFF* tiff, std::uint32_t tag) {
  Value value = 0;
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

/// libtiff multiplies the colours by an alpha, unless it believes that this has been done.
void ignore_alpha(TIFF* tiff) {
  std::uint16_t count = 0;
  std::uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
  if (count > 0 && kinds[0] == EXTRASAMPLE_UNASSALPHA) kinds[0] = EXTRASAMPLE_ASSOCALPHA;
}

}  // namespace

Picture decode_tiff(FileBytes file) {
  const TiffErrors errors;
  TiffStream stream{file};
  const TiffFile tiff = open_tiff(stream);
  errors.expect(tiff != nullptr);
  // libtiff takes a picture that has lost its palette for a grey one.
  if (stream.is_cut) fail_invalid("the TIFF is truncated: its tags reach past the end of the file");
  const auto sample_format = tiff_field<std::uint16_t>(tiff.get(), TIFFTAG_SAMPLEFORMAT);
  if (sample_format != SAMPLEFORMAT_UINT && sample_format != SAMPLEFORMAT_VOID) {
    fail_unsupported("the TIFF holds signed or floating-point samples; convert it to 8 or 16 bits");
  }
  ignore_alpha(tiff.get());
  const auto width = tiff_field<std::uint32_t>(tiff.get(), TIFFTAG_IMAGEWIDTH);
  const auto height = tiff_field<std::uint32_t>(tiff.get(), TIFFTAG_IMAGELENGTH);
  check_picture_size(width, height);

  // In the file's own orientation nothing is flipped; libtiff could not transpose it.
  const auto orientation = tiff_field<std::uint16_t>(tiff.get(), TIFFTAG_ORIENTATION);
  const std::size_t count = std::size_t{width} * height;
  const auto packed = std::make_unique_for_overwrite<std::uint32_t[]>(count);  // NOLINT(*-c-arrays)
  errors.expect(TIFFReadRGBAImageOriented(tiff.get(), width, height, packed.get(), orientation,
                                          /*stop_on_error=*/1) != 0);
  Pixels pixels(PixelFormat::rgb, width, height);
  std::uint8_t* target = pixels.at(0, 0);
  for (const std::uint32_t pixel : std::span(packed.get(), count)) {
    for (const std::uint32_t value : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)}) {
      *target++ = static_cast<std::uint8_t>(value);
    }
  }
  return turn_upright(std::move(pixels).finish(), orientation);
}

}  // namespace tachy
