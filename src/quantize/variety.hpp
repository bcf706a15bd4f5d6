// Whether calibration data differs enough, within a sample and between samples, to be real.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "quantize/workbench.hpp"

namespace tachy::quantize {

class Variety {
 public:
  void add(const Feed& feed);

  /// Whether the input repeats one tensor, or is nothing but planes of one colour each.
  [[nodiscard]] bool is_constant_float(std::size_t port) const;

  /// Whether every input is one plain colour, the same in all feeds.
  [[nodiscard]] bool is_blank() const;

  /// Counting stops at a few dozen feeds.
  [[nodiscard]] std::int64_t distinct_samples() const { return distinct_samples_; }

 private:
  struct Input {
    Tensor first;
    bool varies = false;
    bool has_detail = false;  ///< Within one of its samples.
  };

  std::size_t feeds_ = 0;
  std::vector<Input> inputs_;
  std::set<std::size_t> hashes_;
  std::int64_t distinct_samples_ = 0;
};

}  // namespace tachy::quantize
