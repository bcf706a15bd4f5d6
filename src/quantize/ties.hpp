#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace tachy::quantize {

/// Disjoint sets of numbers.
class Ties {
 public:
  explicit Ties(std::size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::size_t group_of(std::size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void tie(std::size_t a, std::size_t b) { parents_[group_of(a)] = group_of(b); }

 private:
  std::vector<std::size_t> parents_;
};

}  // namespace tachy::quantize
