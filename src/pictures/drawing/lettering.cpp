#include "pictures/drawing/lettering.hpp"

#include <cmath>
#include <cstdlib>
#include <list>
#include <memory>
#include <mutex>
#include <set>

#include <stb_truetype.h>
#include <utf8proc.h>

#include "base/error.hpp"
#include "base/fork_safe_mutex.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

/// The TrueType file; see cmake/font.cpp.in.
extern "C" const unsigned char tachy_font_file;

namespace tachy {
namespace {

const stbtt_fontinfo* built_in_font() {
  static const stbtt_fontinfo info = [] {
    stbtt_fontinfo parsed{};
    TACHY_ASSERT(stbtt_InitFont(&parsed, &tachy_font_file, 0) != 0);
    return parsed;
  }();
  return &info;
}

/// The fonts that fontconfig has named so far. They stay open.
class InstalledFonts {
 public:
  /// Null if none has the character.
  const stbtt_fontinfo* find(std::int32_t code_point) {
    const std::lock_guard lock(mutex_);
    if (opened_for(code_point) == nullptr && asked_.insert(code_point).second) open(code_point);
    return opened_for(code_point);
  }

 private:
  struct Font {
    std::shared_ptr<const MappedFile> file;
    stbtt_fontinfo info{};
  };

  [[nodiscard]] const stbtt_fontinfo* opened_for(std::int32_t code_point) const {
    for (const Font& font : fonts_) {
      if (stbtt_FindGlyphIndex(&font.info, code_point) != 0) return &font.info;
    }
    return nullptr;
  }

  void open(std::int32_t code_point) {
    const auto match =
        run_process({"fc-match", "--format=%{file}", fmt::format("sans:charset={:x}", code_point)});
    if (std::error_code missing;
        !match || !std::filesystem::is_regular_file(match->output, missing))
      return;
    Font font{MappedFile::open(match->output)};
    const auto* const bytes = reinterpret_cast<const unsigned char*>(font.file->bytes().data());
    const int offset = stbtt_GetFontOffsetForIndex(bytes, 0);
    const bool opens = offset >= 0 && stbtt_InitFont(&font.info, bytes, offset) != 0;
    if (opens && stbtt_FindGlyphIndex(&font.info, code_point) != 0) fonts_.push_back(font);
  }

  ForkSafeMutex mutex_;
  std::list<Font> fonts_;
  std::set<std::int32_t> asked_;
};

const stbtt_fontinfo* font_for(std::int32_t code_point) {
  if (code_point < 0) return nullptr;
  if (stbtt_FindGlyphIndex(built_in_font(), code_point) != 0) return built_in_font();
  // Wide characters stand alone. Other scripts, such as Arabic, would need shaping.
  static InstalledFonts installed;
  return utf8proc_charwidth(code_point) == 2 ? installed.find(code_point) : nullptr;
}

/// Unicode's NFC: the font has accented letters but no combining accents, which macOS writes.
/// Bytes that are not UTF-8 stay as they are.
std::string with_composed_accents(const std::string& text) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                 std::ssize(text), &bytes, UTF8PROC_COMPOSE);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> release(bytes, std::free);
  return size < 0 ? text : std::string(bytes, bytes + size);
}

}  // namespace

Lettering::Lettering(const std::string& text, std::int64_t height) {
  const float own_scale = stbtt_ScaleForPixelHeight(built_in_font(), static_cast<float>(height));
  const float em = own_scale / stbtt_ScaleForMappingEmToPixels(built_in_font(), 1);
  int ascent = 0;
  stbtt_GetFontVMetrics(built_in_font(), &ascent, nullptr, nullptr);
  ascent_ = std::lround(own_scale * static_cast<float>(ascent) - 0.5F);

  const std::string composed = with_composed_accents(text);
  for (const Character& character : characters_of(composed)) {
    const stbtt_fontinfo* const font = font_for(character.code_point);
    is_whole_ = font != nullptr;
    if (!is_whole_) return;
    const Glyph& glyph =
        glyphs_.emplace_back(Glyph{font, stbtt_FindGlyphIndex(font, character.code_point),
                                   stbtt_ScaleForMappingEmToPixels(font, em), width_});
    int advance = 0;
    stbtt_GetGlyphHMetrics(font, glyph.index, &advance, nullptr);
    width_ += glyph.scale * static_cast<float>(advance);
  }
}

std::int64_t Lettering::width() const { return std::lround(width_); }

void Lettering::write(Canvas& canvas, std::int64_t left, std::int64_t top) const {
  for (const Glyph& glyph : glyphs_) {
    if (left + std::lround(glyph.left) > canvas.width()) return;
    write(canvas, glyph, left, top + ascent_);
  }
}

void Lettering::write(Canvas& canvas, const Glyph& glyph, std::int64_t left,
                      std::int64_t baseline) {
  const auto [font, index, scale, pen] = glyph;
  const float shift = pen - std::floor(pen);
  int x0 = 0;
  int y0 = 0;
  int x1 = 0;
  int y1 = 0;
  stbtt_GetGlyphBitmapBoxSubpixel(font, index, scale, scale, shift, 0, &x0, &y0, &x1, &y1);
  const int width = x1 - x0;
  std::vector<std::uint8_t> coverage(static_cast<std::size_t>(width) * (y1 - y0));
  stbtt_MakeGlyphBitmapSubpixel(font, coverage.data(), width, y1 - y0, width, scale, scale, shift,
                                0, index);
  left += std::lround(pen - shift) + x0;
  for (std::int64_t at = 0; at < std::ssize(coverage); ++at) {
    canvas.fill({left + at % width, baseline + y0 + at / width, 1, 1}, {}, coverage[at]);
  }
}

}  // namespace tachy
