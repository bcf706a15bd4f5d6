// Numbers in a table, in whichever locale it was written. "1,234" alone may be either of two
// numbers, so the other cells of the file decide, and where they do not, that is an error.
#pragma once

#include <cstdint>
#include <string_view>

namespace tachy {

class NumberReader {
 public:
  /// A file that commas separate is taken to have decimal points, unless its cells say otherwise.
  explicit NumberReader(char separator) : has_usual_form_(separator == ',') {}

  /// Takes note of a cell that reads only one way. Any text may be shown to it.
  void learn(std::string_view cell);

  /// Throws on anything but a number of 0 or more.
  [[nodiscard]] double real(std::string_view cell) const;

  /// Also throws on a fraction, and on a number whose last digits a spreadsheet has dropped.
  [[nodiscard]] std::int64_t count(std::string_view cell) const;

 private:
  [[nodiscard]] char decimal_mark(std::string_view cell) const;

  bool has_usual_form_;
  bool saw_decimal_point_ = false;
  bool saw_decimal_comma_ = false;
};

/// A count from a table that has no fractions, so that any mark in it groups thousands.
std::int64_t grouped_count(std::string_view cell);

/// The nearest integer; throws if that does not fit in 64 bits.
std::int64_t rounded_count(double value);

}  // namespace tachy
