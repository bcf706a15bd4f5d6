// What is left of a step at run time. A plan names memory by buffer, and only a frame knows the
// addresses, so a plan can be made, counted and thrown away without allocating anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "base/shape.hpp"
#include "base/thread_pool.hpp"
#include "graph/grid.hpp"

namespace tachy {

class Queue;

/// Where memory lies, and who runs a step. A back end without an accelerator has only the host.
enum class Space : std::uint8_t { host, device };

/// An index into a plan's buffers.
using BufferId = std::uint32_t;

struct Address {
  BufferId buffer = 0;
  std::int64_t byte_offset = 0;

  bool operator==(const Address&) const = default;
};

/// Where a tensor lies.
struct Placement {
  Address address;  ///< Of its first element.
  Strides strides;
  Grid grid;  ///< If it is narrow, the elements are its codes.

  /// The type in memory of a tensor of `type`.
  [[nodiscard]] DataType stored(DataType type) const { return grid.is_narrow() ? grid.code : type; }
};

/// Memory that a step may use while it runs: one piece, or one for each thread.
struct Scratch {
  Address address;
  std::int64_t bytes_per_thread = 0;
};

/// The memory and threads of one run.
class Frame {
 public:
  Frame(std::span<std::byte* const> buffers, ThreadPool& pool, Queue* queue = nullptr)
      : buffers_(buffers), pool_(&pool), queue_(queue) {}

  template <class T = float>
  [[nodiscard]] T* at(const Address& address) const {
    return reinterpret_cast<T*>(buffers_[address.buffer] + address.byte_offset);
  }

  template <class T = float>
  [[nodiscard]] T* at(const Scratch& scratch, int thread) const {
    return reinterpret_cast<T*>(at<std::byte>(scratch.address) + thread * scratch.bytes_per_thread);
  }

  [[nodiscard]] ThreadPool& pool() const { return *pool_; }

  /// A step of the device only adds its work here, and does so once for many runs.
  [[nodiscard]] Queue& queue() const { return *queue_; }

 private:
  std::span<std::byte* const> buffers_;
  ThreadPool* pool_;
  Queue* queue_;
};

using Kernel = std::function<void(const Frame&)>;

}  // namespace tachy
