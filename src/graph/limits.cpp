#include "graph/limits.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tachy {

void check_tensor_size(const Shape& shape) {
  if (shape.size() > most_tensor_axes) {
    fail_unsupported("a tensor has {} axes, but the most is {}", shape.size(), most_tensor_axes);
  }
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail_invalid("the shape {} has a negative size", format_shape(shape));
    if (size > most_tensor_elements / count) {
      fail_unsupported("the shape {} has too many elements; the most is {}", format_shape(shape),
                       most_tensor_elements);
    }
    count *= std::max<std::int64_t>(size, 1);
  }
}

void check_node_count(std::size_t count) {
  constexpr std::size_t most_nodes = std::size_t{1} << 18U;
  if (count > most_nodes) fail_unsupported("the model has more than {} nodes", most_nodes);
}

void check_repeated_bytes(std::uint64_t count) {
  constexpr std::uint64_t most = std::uint64_t{1} << 28;
  if (count > most) {
    fail_unsupported("the model repeats its data or its functions into more than {} bytes", most);
  }
}

void check_nesting(std::size_t depth) {
  constexpr std::size_t deepest = 32;
  if (depth > deepest) fail_unsupported("graphs are nested more than {} deep", deepest);
}

bool is_modest_result(std::int64_t made, std::int64_t read) {
  constexpr std::int64_t small_result = std::int64_t{1} << 18;  // anchor grids, attention masks
  return made <= std::max(small_result, read);
}

}  // namespace tachy
