#include "api/text_files.hpp"

#include <algorithm>
#include <utility>

#include <xxhash.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace tachy {
namespace {

constexpr std::string_view record_name = ".tachy-written";

std::uint64_t hash_of_file(const std::string& name, std::string_view text) {
  return XXH64(text.data(), text.size(), XXH64(name.data(), name.size(), 0));
}

}  // namespace

TextFiles::TextFiles(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::error_code failure;
  create_directories(folder_, failure);
  if (failure) fail_invalid("cannot make the folder '{}': {}", folder_.string(), failure.message());
  std::ifstream record(folder_ / record_name);
  for (std::string line; std::getline(record, line);)
    earlier_.push_back(number_in<std::uint64_t>(line).value_or(0));
  std::ranges::sort(earlier_);
}

void TextFiles::check(const std::string& name) const {
  const std::filesystem::path path = folder_ / (name + ".txt");
  if (std::error_code missing; !is_regular_file(path, missing)) return;
  if (std::ranges::binary_search(earlier_, hash_of_file(name, MappedFile::open(path)->chars())))
    return;
  fail_invalid(
      "{}: predictions would replace a file that no earlier run wrote, or that was changed since; "
      "choose another folder, or remove the file first",
      path.string());
}

void TextFiles::write(const std::string& name, std::string_view text) {
  check(name);
  if (const std::uint64_t hash = hash_of_file(name, text);
      !std::ranges::binary_search(earlier_, hash)) {
    if (!record_.is_open()) record_.open(folder_ / record_name, std::ios::app);
    record_ << std::to_string(hash) << '\n' << std::flush;
  }
  write_text(folder_ / (name + ".txt"), text);
}

}  // namespace tachy
