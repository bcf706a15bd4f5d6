// The text of labels. A font for the Latin, Greek and Cyrillic scripts is compiled in, so that most
// drawings do not depend on the machine. Chinese, Japanese and Korean need one that is installed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pictures/drawing/canvas.hpp"

struct stbtt_fontinfo;  // NOLINT(readability-identifier-naming): stb's name.

namespace tachy {

/// A line of text, set to be `height` pixels high.
class Lettering {
 public:
  Lettering(const std::string& text, std::int64_t height);

  /// Whether there is a glyph for each character.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] std::int64_t width() const;

  /// In black.
  void write(Canvas& canvas, std::int64_t left, std::int64_t top) const;

 private:
  struct Glyph {
    const stbtt_fontinfo* font;
    int index;
    float scale;
    float left;
  };

  static void write(Canvas& canvas, const Glyph& glyph, std::int64_t left, std::int64_t baseline);

  std::vector<Glyph> glyphs_;
  float width_ = 0;
  std::int64_t ascent_ = 0;
  bool is_whole_ = true;
};

}  // namespace tachy
