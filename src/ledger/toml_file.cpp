#include "ledger/toml_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/format_version.hpp"

namespace tachy {

toml::table parse_toml(std::string_view text) {
  // toml++ bounds the depth of brackets, but recurses once for each dot of a key.
  constexpr std::ptrdiff_t most_dots = 20'000;
  if (std::ranges::count(text, '.') > most_dots) {
    fail_unsupported(
        "the file has more than {} dots; put long lists of names in a file of their own",
        most_dots);
  }
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail_invalid("line {}: not TOML: {}", error.source().begin.line, error.description());
  }
  if (const toml::node* const version = table.get("schema_version")) {
    check_format_version(version->value<std::uint32_t>().value_or(0), toml_schema_version);
    table.erase("schema_version");
  }
  return table;
}

}  // namespace tachy
