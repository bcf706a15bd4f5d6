#include "report/html/markup.hpp"

#include <fmt/core.h>

#include "report/text.hpp"

namespace tachy::html {

std::string escape(std::string_view text) {
  constexpr std::string_view special = "&<>\"'";
  std::string escaped;
  for (const char character : printable(text)) {
    if (special.find(character) == std::string_view::npos) {
      escaped += character;
    } else {
      escaped += fmt::format("&#{};", static_cast<int>(character));
    }
  }
  return escaped;
}

}  // namespace tachy::html
