// A target does with some files what a user would, up to the last report or run: a reader that lets
// nonsense through is found out only by the code that trusts it. It may throw tachy::Error.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tachy::fuzz {

/// An input holds them as the fields of one protobuf message; seeds.py writes it so.
using Files = std::vector<std::string>;

enum class Form : std::uint8_t {
  text,
  protobuf,
  bytes,
  fixed,  ///< Never mutated: it is the model that another file is about.
};

struct Target {
  std::string_view name;
  std::vector<Form> files;
  void (*run)(const Files& files);  ///< There are as many, though some may be empty.
};

std::span<const Target> targets();

}  // namespace tachy::fuzz
