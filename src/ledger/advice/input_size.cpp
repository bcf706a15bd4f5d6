// A smaller picture, or a shorter sequence.
#include <algorithm>

#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {
namespace {

/// About three quarters, in a multiple that the strides of a network are likely to divide.
std::int64_t shorter_side(std::int64_t side) {
  const std::int64_t multiple = side >= 128 ? 32 : 8;
  return (3 * side / 4 + multiple / 2) / multiple * multiple;
}

std::optional<Shape> smaller_input(const TensorType& input) {
  constexpr std::int64_t shortest = 32;
  Shape shape = input.shape;
  const bool has_tokens = input.type == DataType::int64 || input.type == DataType::int32;
  if (has_tokens && shape.size() == 2 && shape[0] > 0 && shape[1] >= shortest) {
    return Shape{shape[0], shape[1] / 2};
  }
  if (shape.size() != 4 || element_count(shape) == 0) return std::nullopt;
  const std::size_t height = shape[3] <= 4 ? 1 : 2;
  if (std::min(shape[height], shape[height + 1]) < shortest) return std::nullopt;
  for (const std::size_t axis : {height, height + 1}) shape[axis] = shorter_side(shape[axis]);
  return shape;
}

/// What follows a global pool has only channels left.
bool follows_input(const LedgerRow& row, std::int64_t batch) {
  const auto has_positions = [&](const Shape& shape) {
    const auto long_axes = std::ranges::count_if(shape, [](std::int64_t size) { return size > 1; });
    return long_axes > (batch > 1 ? 2 : 1);
  };
  return std::ranges::any_of(row.input_shapes, has_positions) ||
         std::ranges::any_of(row.output_shapes, has_positions);
}

}  // namespace

Findings on_input_size(const Evidence& evidence) {
  const std::vector<BoundPort>& inputs = evidence.circumstances.inputs;
  if (inputs.empty() || !evidence.total_ms()) return {};
  const TensorType& largest = std::ranges::max_element(inputs, {}, [](const BoundPort& port) {
                                return element_count(port.type.shape);
                              })->type;
  const Shape& shape = largest.shape;
  const std::optional<Shape> smaller = smaller_input(largest);
  if (!smaller) return {};
  const double ratio =
      static_cast<double>(element_count(*smaller)) / static_cast<double>(element_count(shape));

  const auto& all = evidence.ledger.rows;
  const Selection rows =
      evidence.select([&](std::size_t row) { return follows_input(all[row], shape.front()); });
  const WeightTraffic weights(evidence.ledger, evidence.device);
  double saving = 0;
  for (const std::size_t index : rows.indices) {
    const LedgerRow& row = all[index];
    const double cost = evidence.cost_ms(index).value_or(0);
    const bool is_attention = row.model_macs > 0 && row.weight_bytes == 0 && row.bytes;
    // The weights stay as large: all of their time if that is the longer, and else a part of it.
    const double fixed = std::min(weights.ms_of(row), cost);
    const double shown = evidence.is_timed() ? fixed / 4 : 0;
    saving +=
        cost - std::max(shown + (cost - shown) * (is_attention ? ratio * ratio : ratio), fixed);
  }
  if (!evidence.matters(saving, 0.05)) return {};

  Advice advice{.rule = "input-size",
                .layers = evidence.names(rows.indices),
                .message = fmt::format(
                    "The work follows the input's size. With {} in place of {}, {}.",
                    format_shape(*smaller), format_shape(shape), evidence.forecast(saving)),
                .next_step =
                    "Export the model at that size, or give --shape if it allows one, and "
                    "check its accuracy.",
                .saving_ms = saving};
  for (const BoundPort& port : inputs) {
    if (port.type.shape != shape) continue;
    advice.flags.emplace_back("--shape");
    advice.flags.push_back(fmt::format("{}={}", port.name, format_shape(*smaller)));
  }
  return {advice};
}

}  // namespace tachy::advice
