#include "passes/fixed_inputs.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "base/error.hpp"
#include "graph/fixed_port.hpp"
#include "graph/graph.hpp"
#include "graph/new_values.hpp"
#include "graph/operator.hpp"
#include "ops/dynamic/control_flow.hpp"
#include "ops/elements.hpp"
#include "passes/passes.hpp"

namespace tachy::passes {
namespace {

/// A setting is a few numbers. More are data, such as tokens.
constexpr std::int64_t most_switch_elements = 4;

bool is_choice(const Layer& layer) { return layer.main().op->as<ops::If>() != nullptr; }

bool is_small(const GraphPort& port) {
  const std::optional<TensorType> type = fixed_type(port);
  return type && element_count(type->shape) <= most_switch_elements;
}

std::int64_t constants_inside(const Layer& layer) {
  std::int64_t count = 0;
  for (const Subgraph& inner : subgraphs_of(*layer.main().op)) count += constant_elements(*inner);
  return count;
}

/// For each value, the inputs that it is computed from.
std::vector<std::set<std::size_t>> inputs_behind_values(const Graph& graph) {
  std::vector<std::set<std::size_t>> behind(graph.values.size());
  for (std::size_t port = 0; port < graph.inputs.size(); ++port) {
    behind[graph.inputs[port].value] = {port};
  }
  for (const Layer& layer : graph.layers) {
    std::set<std::size_t> all;
    for (const ValueId id : layer.inputs()) all.insert(behind[id].begin(), behind[id].end());
    for (const ValueId id : layer.outputs()) {
      if (id != no_value) behind[id] = all;
    }
  }
  return behind;
}

}  // namespace

void fix_input(Graph& graph, std::size_t port, const Tensor& value) {
  GraphPort& input = graph.inputs[port];
  TACHY_ASSERT(fixed_type(input) == type_of(value));
  input.fixed_value = value.clone();
  const ValueId constant = NewValues(graph).constant(input.value, "fixed", input.fixed_value);
  for (Layer& layer : graph.layers) {
    rename_values(layer, [&](ValueId id) { return id == input.value ? constant : id; });
  }
}

void check_fixed_inputs(std::span<const GraphPort> ports, std::span<const Tensor> inputs) {
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const Tensor& fixed = ports[index].fixed_value;
    if (!fixed || std::ranges::equal(fixed.bytes(), inputs[index].bytes())) continue;
    fail_invalid(
        "input '{0}': the engine is built for the value {1}, found {2}; build an engine for each "
        "value, or one for all with --input-value {0}=any",
        ports[index].name, format_elements(fixed), format_elements(inputs[index]));
  }
}

std::size_t count_free_inputs(std::span<const GraphPort> ports) {
  const auto is_free = [](const GraphPort& port) { return !port.fixed_value; };
  return static_cast<std::size_t>(std::ranges::count_if(ports, is_free));
}

std::string format_elements(const Tensor& tensor) {
  const auto join = [](const auto& values) { return fmt::format("{}", fmt::join(values, ",")); };
  if (tensor.type() == DataType::boolean) return join(tensor.values<bool>());
  if (tensor.type() == DataType::float32) return join(tensor.values<float>());
  std::string text;
  ops::with_wide_type(tensor.type(),
                      [&]<class Wide>(Wide) { text = join(ops::load_all<Wide>(tensor)); });
  return text;
}

bool has_branches(const Graph& graph) { return std::ranges::any_of(graph.layers, is_choice); }

std::vector<std::size_t> switches_of_body(
    const Graph& graph, const std::function<bool(const GraphPort&)>& may_be_fixed) {
  if (!has_branches(graph)) return {};
  const auto is_switch = [&](std::size_t port) {
    return is_small(graph.inputs[port]) && may_be_fixed(graph.inputs[port]);
  };
  const std::vector<std::set<std::size_t>> behind = inputs_behind_values(graph);
  std::set<std::size_t> switches;
  std::int64_t hidden = 0;
  for (const Layer& layer : graph.layers) {
    if (!is_choice(layer)) continue;
    const std::set<std::size_t>& deciding = behind[layer.main().inputs.front()];
    const std::int64_t inside = constants_inside(layer);
    if (inside == 0 || !std::ranges::all_of(deciding, is_switch)) continue;
    switches.insert(deciding.begin(), deciding.end());
    hidden += inside;
  }
  if (2 * hidden <= constant_elements(graph)) return {};
  return {switches.begin(), switches.end()};
}

Tensor tested_value(const Graph& graph, const GraphPort& input) {
  for (const Layer& layer : graph.layers) {
    const Node& node = layer.main();
    if (node.op->name() != "Equal" || std::ranges::count(node.inputs, input.value) != 1) continue;
    const Tensor& other = graph.values[node.inputs[node.inputs[0] == input.value ? 1 : 0]].constant;
    if (other && fixed_type(input) == type_of(other)) return other;
  }
  return {};
}

}  // namespace tachy::passes
