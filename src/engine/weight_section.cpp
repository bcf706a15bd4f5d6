#include "engine/weight_section.hpp"

#include <algorithm>

#include <xxhash.h>

#include "base/arithmetic.hpp"
#include "engine/schema.hpp"

namespace tachy {

std::int64_t WeightSection::add(const Tensor& tensor) {
  const std::span<const std::byte> bytes = tensor.bytes();
  if (bytes.empty()) return 0;

  const std::uint64_t hash = XXH3_64bits(bytes.data(), bytes.size());
  const auto [first, last] = blocks_by_hash_.equal_range(hash);
  for (auto candidate = first; candidate != last; ++candidate) {
    const Block& block = blocks_[candidate->second];
    if (std::ranges::equal(block.tensor.bytes(), bytes)) return block.offset;
  }

  const std::int64_t offset = size_;
  blocks_by_hash_.emplace(hash, blocks_.size());
  blocks_.push_back({offset, tensor});
  size_ = checked_add(offset, round_up(std::ssize(bytes), schema::alignment));
  return offset;
}

}  // namespace tachy
