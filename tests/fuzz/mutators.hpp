// Mutations that keep a file well formed. A changed byte mostly breaks a length or a bracket, and
// with it the whole file; a changed field or number reaches the code behind the parser.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace tachy::fuzz {

struct WireField {
  enum class Encoding : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

  std::uint32_t number = 0;
  Encoding encoding = Encoding::varint;
  std::uint64_t value = 0;
  std::string bytes;  ///< If it is delimited.
};

/// `nullopt` if this is no message.
std::optional<std::vector<WireField>> parse_fields(std::string_view message);

std::string join_fields(const std::vector<WireField>& fields);

/// One of libFuzzer's own mutations.
void mutate_bytes(std::string& bytes);

/// Changes, drops, repeats or swaps a field at any depth. What is no message is mutated as bytes.
void mutate_message(std::string& message, std::minstd_rand& random);

/// Changes only a number, which seldom keeps a model from importing.
void mutate_number(std::string& message, std::minstd_rand& random);

/// Changes bytes, a line, or a number in it.
void mutate_text(std::string& text, std::minstd_rand& random);

}  // namespace tachy::fuzz
