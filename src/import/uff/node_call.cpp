#include "import/uff/node_call.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "ops/elements.hpp"

namespace tachy::uff {
namespace {

std::int64_t place_of_axis(const Arranged& tensor, std::int64_t axis) {
  return tensor.order.empty() ? axis : std::ranges::find(tensor.order, axis) - tensor.order.begin();
}

}  // namespace

ValueId rearrange(GraphWriter& writer, const Arranged& tensor, Integers order) {
  const std::size_t rank = writer.shape(tensor.id).size();
  if (order.empty()) {
    order.resize(rank);
    std::iota(order.begin(), order.end(), 0);
  }
  if (order.size() != rank) fail_invalid("expected {} axes, found {}", order.size(), rank);
  for (std::int64_t& axis : order) axis = place_of_axis(tensor, axis);
  return writer.transpose(tensor.id, order);
}

const Arranged& NodeCall::input(std::size_t index) const {
  if (index >= inputs.size())
    fail_invalid("expected at least {} inputs, found {}", index + 1, inputs.size());
  return inputs[index];
}

Arranged NodeCall::canonical(std::size_t index) const {
  const Integers order = node.axis_order(index, rank(index));
  return {rearrange(writer, input(index), order),
          std::ranges::is_sorted(order) ? Integers() : order};
}

Integers NodeCall::integers(std::size_t index) const {
  const Tensor tensor = writer.constant_of(plain(index));
  if (!tensor) fail_unsupported("input {} must be a constant", index);
  return ops::load_all<std::int64_t>(tensor);
}

std::int64_t NodeCall::held_axis(std::int64_t axis) const {
  return place_of_axis(input(0), static_cast<std::int64_t>(normalize_axis(axis, rank(0))));
}

}  // namespace tachy::uff
