#include "runtime/arena.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "base/arithmetic.hpp"

namespace tachy {
namespace {

/// The unused parts of an arena without end.
class Gaps {
 public:
  /// From the lowest gap that fits. Memory that was just given back is then used again first, while
  /// it is still in cache.
  std::int64_t take(std::int64_t bytes) {
    auto gap = begins_.begin();
    while (gap->first != endless && gap->first - gap->second < bytes) ++gap;
    const std::int64_t offset = std::exchange(gap->second, checked_add(gap->second, bytes));
    if (gap->first == gap->second) begins_.erase(gap);
    return offset;
  }

  void give_back(std::int64_t begin, std::int64_t end) {
    if (const auto before = begins_.extract(begin)) begin = before.mapped();
    const auto after = begins_.upper_bound(end);
    begins_[after->second == end ? after->first : end] = begin;
  }

 private:
  static constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max();

  std::map<std::int64_t, std::int64_t> begins_{{endless, 0}};  ///< By their ends. No two touch.
};

std::int64_t room_for(const Buffer& buffer) {
  return checked_multiply(divide_up(std::max<std::int64_t>(buffer.bytes, 1), buffer_alignment),
                          buffer_alignment);
}

std::int64_t lay_out_space(Plan& plan, Space space) {
  std::int64_t size = 0;
  std::vector<std::size_t> uses_left(plan.buffers.size());
  for (const Step& step : plan.steps) {
    for (const BufferId id : step.buffers) ++uses_left[id];
  }

  std::vector<bool> placed(plan.buffers.size());
  Gaps gaps;
  for (const Step& step : plan.steps) {
    for (const BufferId id : step.buffers) {
      Buffer& buffer = plan.buffers[id];
      if (buffer.kind != Buffer::Kind::arena || buffer.space != space || placed[id]) continue;
      placed[id] = true;
      buffer.position = gaps.take(room_for(buffer));
      size = std::max(size, buffer.position + room_for(buffer));
    }
    for (const BufferId id : step.buffers) {
      const Buffer& buffer = plan.buffers[id];
      if (--uses_left[id] == 0 && placed[id])
        gaps.give_back(buffer.position, buffer.position + room_for(buffer));
    }
  }
  return size;
}

}  // namespace

void lay_out_arena(Plan& plan) {
  plan.arena_bytes = lay_out_space(plan, Space::host);
  plan.device_arena_bytes = lay_out_space(plan, Space::device);
}

}  // namespace tachy
