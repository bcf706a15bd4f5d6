// Protobuf's text format, read without a schema. A message remembers which of its fields were asked
// for, so that one which nobody understood can be refused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tachy::caffe {

/// A field: a word, a number or a string, or else a message of further fields.
class TextField {
 public:
  /// The whole file as a message. Errors name the line.
  static TextField parse(std::string_view text);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] bool has(std::string_view name) const { return !all(name).empty(); }

  /// Each time that a field occurs.
  [[nodiscard]] std::vector<const TextField*> all(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view name) const;
  [[nodiscard]] std::vector<float> reals(std::string_view name) const;

  // These fields may occur once.
  [[nodiscard]] const TextField& message(std::string_view name) const;  ///< Empty if it is absent.
  [[nodiscard]] std::string text(std::string_view name, std::string_view fallback = {}) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name) const;
  [[nodiscard]] std::optional<float> real(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name, bool fallback) const;

  /// One of an enum's `words`, which may be given by its position.
  [[nodiscard]] std::string_view choice(std::string_view name,
                                        const std::vector<std::string_view>& words,
                                        std::string_view fallback) const;

  /// The fields that were never asked for.
  [[nodiscard]] std::vector<const TextField*> unread() const;

 private:
  friend class TextParser;

  [[nodiscard]] const TextField* single(std::string_view name) const;
  [[nodiscard]] const std::string& value() const;

  template <class Number>
  [[nodiscard]] Number number() const;

  std::string name_;
  std::size_t line_ = 0;
  std::optional<std::string> value_;  // unset for a message
  std::vector<TextField> fields_;
  mutable bool is_read_ = false;
};

}  // namespace tachy::caffe
