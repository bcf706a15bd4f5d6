#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "tachy/tensor.hpp"

namespace tachy {

/// Lays out the elements of tensors in the order of their arrival, each padded to the alignment.
/// Equal bytes are stored once.
class WeightSection {
 public:
  struct Block {
    std::int64_t offset = 0;
    Tensor tensor;
  };

  /// The offset of the tensor's elements from the start of the section.
  std::int64_t add(const Tensor& tensor);

  [[nodiscard]] std::span<const Block> blocks() const { return blocks_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  std::vector<Block> blocks_;
  std::unordered_multimap<std::uint64_t, std::size_t> blocks_by_hash_;
  std::int64_t size_ = 0;
};

}  // namespace tachy
