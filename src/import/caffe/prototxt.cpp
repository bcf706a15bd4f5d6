#include "import/caffe/prototxt.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <type_traits>

#include <fmt/format.h>

#include "base/error.hpp"

namespace tachy::caffe {

class TextParser {
 public:
  explicit TextParser(std::string_view text) : rest_(text) {}

  /// Up to `closer`, or to the end of the text if that is 0.
  void read_fields(TextField& message, char closer, int depth) {
    constexpr int deepest = 32;
    if (depth > deepest) fail_invalid("line {}: messages are nested too deeply", line_);
    while (peek() != closer) {
      if (rest_.empty()) {
        fail_invalid("line {}: '{}' is never closed; was the file cut short?", message.line_,
                     message.name_);
      }
      read_field(message, depth);
      if (!accept(',')) accept(';');
    }
    accept(closer);
  }

 private:
  /// The next character that means something, or 0 at the end.
  char peek() {
    while (!rest_.empty()) {
      if (rest_.front() == '#') {
        take(rest_.find_first_of("\r\n"));
      } else if (std::string_view(" \t\r\n\f\v").find(rest_.front()) != std::string_view::npos) {
        if (!rest_.starts_with("\r\n") && rest_.substr(0, 1).find_first_of("\r\n") == 0) ++line_;
        take(1);
      } else if (rest_.starts_with("\xC2\xA0")) {  // what a web page indents with
        take(2);
      } else {
        return rest_.front();
      }
    }
    return 0;
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(char mark) { return peek() == mark && !take(1).empty(); }

  [[noreturn]] void expected(std::string_view what) const {
    if (rest_.empty()) fail_invalid("line {}: expected {}; was the file cut short?", line_, what);
    fail_invalid("line {}: expected {}, found '{}'", line_, what,
                 rest_.substr(0, std::min<std::size_t>(rest_.find_first_of("\r\n"), 30)));
  }

  std::string read_word(std::string_view what) {
    peek();
    const std::string_view word = take(rest_.find_first_not_of(
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"));
    if (word.empty()) expected(what);
    return std::string(word);
  }

  /// Strings that follow each other are one.
  std::string read_strings() {
    std::string text;
    while (peek() == '"' || peek() == '\'') {
      const std::string_view quote = take(1);
      while (!rest_.starts_with(quote)) {
        if (rest_.starts_with('\\')) take(1);
        if (rest_.empty() || rest_.front() == '\n' || rest_.front() == '\r') {
          fail_invalid("line {}: a string is never closed", line_);
        }
        text += take(1);
      }
      take(1);
    }
    return text;
  }

  void read_value(TextField& field, bool has_colon, int depth) {
    if (accept('{')) {
      read_fields(field, '}', depth + 1);
    } else if (accept('<')) {
      read_fields(field, '>', depth + 1);
    } else if (!has_colon) {
      expected(fmt::format("':' or '{{' after '{}'", field.name_));
    } else if (peek() == '"' || peek() == '\'') {
      field.value_ = read_strings();
    } else {
      field.value_ = read_word(fmt::format("a value for '{}'", field.name_));
    }
  }

  void read_field(TextField& message, int depth) {
    TextField field;
    field.name_ = read_word("the name of a field");
    field.line_ = line_;
    const bool has_colon = accept(':');
    const bool is_list = accept('[');
    if (is_list && accept(']')) return;
    do {
      count(field);
      read_value(message.fields_.emplace_back(field), has_colon, depth);
    } while (is_list && accept(','));
    if (is_list && !accept(']')) expected("']'");
  }

  /// Each value of a list gets a copy of the name, so a long one counts several times.
  void count(const TextField& field) {
    constexpr std::size_t most_fields = std::size_t{1} << 21;
    field_count_ += 1 + field.name_.size() / sizeof field;
    if (field_count_ > most_fields)
      fail_unsupported("the file has more than {} fields", most_fields);
  }

  std::string_view rest_;
  std::size_t field_count_ = 0;
  std::size_t line_ = 1;
};

TextField TextField::parse(std::string_view text) {
  TextField file;
  TextParser(text).read_fields(file, 0, 0);
  return file;
}

const std::string& TextField::value() const {
  if (!value_) fail_invalid("line {}: expected a value for '{}', found a message", line_, name_);
  return *value_;
}

template <class Number>
Number TextField::number() const {
  constexpr bool is_real = std::is_floating_point_v<Number>;
  std::string_view digits = value();
  if (digits.starts_with('+')) digits.remove_prefix(1);
  if (is_real && digits.ends_with('f')) digits.remove_suffix(1);
  // Caffe's integers have 32 bits, which also keeps sums of them far from overflow.
  std::conditional_t<is_real, double, std::int32_t> number{};
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number);
  if (failure != std::errc() || end != digits.end() || std::isnan(number)) {
    fail_invalid("line {}: expected {} for '{}', found '{}'", line_,
                 is_real ? "a number" : "a 32-bit integer", name_, value());
  }
  return static_cast<Number>(number);
}

std::vector<const TextField*> TextField::all(std::string_view name) const {
  std::vector<const TextField*> found;
  for (const TextField& field : fields_) {
    if (field.name_ != name) continue;
    field.is_read_ = true;
    found.push_back(&field);
  }
  return found;
}

std::vector<std::string> TextField::texts(std::string_view name) const {
  std::vector<std::string> values;
  for (const TextField* field : all(name)) values.push_back(field->value());
  return values;
}

std::vector<std::int64_t> TextField::integers(std::string_view name) const {
  std::vector<std::int64_t> values;
  for (const TextField* field : all(name)) values.push_back(field->number<std::int64_t>());
  return values;
}

std::vector<float> TextField::reals(std::string_view name) const {
  std::vector<float> values;
  for (const TextField* field : all(name)) values.push_back(field->number<float>());
  return values;
}

const TextField* TextField::single(std::string_view name) const {
  const std::vector<const TextField*> found = all(name);
  if (found.size() > 1) fail_invalid("line {}: '{}' is given twice", found[1]->line_, name);
  return found.empty() ? nullptr : found.front();
}

const TextField& TextField::message(std::string_view name) const {
  static const TextField absent;
  const TextField* const field = single(name);
  if (field == nullptr) return absent;
  if (field->value_) fail_invalid("line {}: expected '{{' after '{}'", field->line_, name);
  return *field;
}

std::string TextField::text(std::string_view name, std::string_view fallback) const {
  const TextField* const field = single(name);
  return field == nullptr ? std::string(fallback) : field->value();
}

std::optional<std::int64_t> TextField::integer(std::string_view name) const {
  const TextField* const field = single(name);
  return field == nullptr ? std::nullopt : std::optional(field->number<std::int64_t>());
}

std::optional<float> TextField::real(std::string_view name) const {
  const TextField* const field = single(name);
  return field == nullptr ? std::nullopt : std::optional(field->number<float>());
}

bool TextField::flag(std::string_view name, bool fallback) const {
  const TextField* const field = single(name);
  if (field == nullptr) return fallback;
  const std::string& word = field->value();
  if (word == "true" || word == "True" || word == "t" || word == "1") return true;
  if (word == "false" || word == "False" || word == "f" || word == "0") return false;
  fail_invalid("line {}: expected true or false for '{}', found '{}'", field->line_, name, word);
}

std::string_view TextField::choice(std::string_view name,
                                   const std::vector<std::string_view>& words,
                                   std::string_view fallback) const {
  const TextField* const field = single(name);
  if (field == nullptr) return fallback;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (field->value() == words[index] || field->value() == std::to_string(index)) {
      return words[index];
    }
  }
  fail_invalid("line {}: expected one of {} for '{}', found '{}'", field->line_,
               fmt::join(words, ", "), name, field->value());
}

std::vector<const TextField*> TextField::unread() const {
  std::vector<const TextField*> found;
  for (const TextField& field : fields_) {
    if (!field.is_read_) found.push_back(&field);
  }
  return found;
}

}  // namespace tachy::caffe
