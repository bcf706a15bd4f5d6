#include "base/numbers.hpp"

#include <fmt/core.h>

namespace tachy {

std::string format_count(std::optional<std::int64_t> count) {
  if (!count) return "?";
  std::string text = std::to_string(*count);
  const std::size_t sign = *count < 0 ? 1 : 0;
  for (std::size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string format_measure(std::optional<double> value) {
  if (!value) return "?";
  int decimals = 0;
  for (double scaled = *value; scaled < 100 && scaled > 0 && decimals < 9; scaled *= 10) ++decimals;
  return fmt::format("{:.{}f}", *value, decimals);
}

std::string format_percent(std::optional<double> share) {
  if (!share) return "?";
  return fmt::format("{:.{}f}%", 100 * *share, *share < 0.0995 ? 1 : 0);
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

}  // namespace tachy
