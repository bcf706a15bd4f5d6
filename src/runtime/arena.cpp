#include "runtime/arena.hpp"

#include <algorithm>
#include <map>

#include "base/arithmetic.hpp"

namespace tachy {
namespace {

/// The lowest gap that fits. Memory that was just given back is then used again first, while it is
/// still in cache.
std::int64_t first_fit(const std::map<std::int64_t, std::int64_t>& occupied, std::int64_t bytes) {
  std::int64_t offset = 0;
  for (const auto& [begin, end] : occupied) {
    if (begin - offset >= bytes) break;
    offset = end;
  }
  return offset;
}

std::int64_t lay_out_space(Plan& plan, Space space) {
  std::int64_t size = 0;
  std::vector<std::size_t> uses_left(plan.buffers.size());
  for (const Step& step : plan.steps) {
    for (const BufferId id : step.buffers) ++uses_left[id];
  }

  std::vector<bool> placed(plan.buffers.size());
  std::map<std::int64_t, std::int64_t> occupied;
  for (const Step& step : plan.steps) {
    for (const BufferId id : step.buffers) {
      Buffer& buffer = plan.buffers[id];
      if (buffer.kind != Buffer::Kind::arena || buffer.space != space || placed[id]) continue;
      placed[id] = true;
      const std::int64_t bytes = checked_multiply(
          divide_up(std::max<std::int64_t>(buffer.bytes, 1), buffer_alignment), buffer_alignment);
      buffer.position = first_fit(occupied, bytes);
      const std::int64_t end = checked_add(buffer.position, bytes);
      occupied.emplace(buffer.position, end);
      size = std::max(size, end);
    }
    for (const BufferId id : step.buffers) {
      if (--uses_left[id] == 0 && placed[id]) occupied.erase(plan.buffers[id].position);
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
