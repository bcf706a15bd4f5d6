#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/fork_safe_mutex.hpp"
#include "graph/graph.hpp"
#include "runtime/queue.hpp"

namespace tachy {

/// The packed forms of one graph's constants. Any thread may use it; a form is made once, and stays
/// where it is for as long as the store lives.
class WeightStore {
 public:
  /// `fill` gets zeroed memory, aligned to a cache line, if the form does not exist yet. With a
  /// queue, the form lies on its device.
  std::byte* find_or_pack(ValueId constant, const std::string& packing, std::int64_t bytes,
                          const std::function<void(std::byte*)>& fill, Queue* queue = nullptr);

  /// The size of all forms.
  [[nodiscard]] std::int64_t bytes() const;

 private:
  std::byte* allocate(std::size_t bytes);
  std::byte* upload(Queue& queue, std::int64_t bytes, const std::function<void(std::byte*)>& fill);

  mutable ForkSafeMutex mutex_;
  std::map<std::tuple<ValueId, std::string, Space>, std::byte*> forms_;
  std::vector<std::shared_ptr<std::byte>> slabs_;
  std::vector<std::shared_ptr<std::byte>> uploaded_;
  std::span<std::byte> unused_;  ///< The rest of the last slab.
  std::size_t bytes_ = 0;
};

}  // namespace tachy
