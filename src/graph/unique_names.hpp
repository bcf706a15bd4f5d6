#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>

namespace tachy {

/// Hands out names, none of them twice.
class UniqueNames {
 public:
  void reserve(std::string_view name) { suffixes_.emplace(name, 1); }

  /// `wanted` if it is free, or else the first free one of `wanted`_2, `wanted`_3, ...
  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    while (!suffixes_.emplace(name, 1).second)
      name = wanted + "_" + std::to_string(++suffixes_[wanted]);
    return name;
  }

 private:
  std::unordered_map<std::string, std::size_t> suffixes_;  // the last that was tried for each name
};

}  // namespace tachy
