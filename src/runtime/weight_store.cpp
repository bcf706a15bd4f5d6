#include "runtime/weight_store.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/pages.hpp"
#include "runtime/plan.hpp"

namespace tachy {

std::byte* WeightStore::find_or_pack(ValueId constant, const std::string& packing,
                                     std::int64_t bytes,
                                     const std::function<void(std::byte*)>& fill, Queue* queue) {
  const std::scoped_lock lock(mutex_);
  std::tuple key(constant, packing, queue != nullptr ? Space::device : Space::host);
  if (const auto found = forms_.find(key); found != forms_.end()) return found->second;
  if (queue != nullptr)
    return forms_.emplace(std::move(key), upload(*queue, bytes, fill)).first->second;
  std::byte* form = allocate(static_cast<std::size_t>(round_up(bytes + 1, buffer_alignment)));
  fill(form);
  forms_.emplace(std::move(key), form);
  return form;
}

std::byte* WeightStore::upload(Queue& queue, std::int64_t bytes,
                               const std::function<void(std::byte*)>& fill) {
  const std::shared_ptr<std::byte> packed = allocate_pages(static_cast<std::size_t>(bytes));
  fill(packed.get());
  std::byte* form = uploaded_.emplace_back(queue.allocate(Space::device, bytes)).get();
  queue.transfer(Space::device, form, packed.get(), bytes);
  queue.wait();
  bytes_ += static_cast<std::size_t>(bytes);
  return form;
}

std::int64_t WeightStore::bytes() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<std::int64_t>(bytes_);
}

// Forms lie one after another, in running order, so that they share huge pages. What is left of a
// slab costs address space only; a small first slab keeps a tiny model off huge pages altogether.
std::byte* WeightStore::allocate(std::size_t bytes) {
  constexpr std::size_t first_slab = std::size_t{256} << 10U;
  constexpr std::size_t later_slab = std::size_t{64} << 20U;
  if (bytes > unused_.size()) {
    const std::size_t size = std::max(bytes, slabs_.empty() ? first_slab : later_slab);
    slabs_.push_back(allocate_pages(size));
    unused_ = {slabs_.back().get(), size};
  }
  bytes_ += bytes;
  return std::exchange(unused_, unused_.subspan(bytes)).data();
}

}  // namespace tachy
