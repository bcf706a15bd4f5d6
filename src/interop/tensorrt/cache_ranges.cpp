#include "interop/tensorrt/cache_ranges.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <ranges>
#include <string_view>

#include "ops/elements.hpp"
#include "passes/find_grids.hpp"

namespace tachy::tensorrt {
namespace {

constexpr float unbounded = std::numeric_limits<float>::infinity();

/// What is known of a tensor.
struct Bounds {
  float least = -unbounded;
  std::optional<float> reach;
};

/// The least result of an activation, rounded down.
std::optional<float> floor_of_activation(std::string_view op) {
  static const std::map<std::string_view, float> floors{
      {"Relu", 0},       {"Sigmoid", 0},         {"HardSigmoid", 0}, {"Softmax", 0},
      {"Silu", -0.279F}, {"HardSwish", -0.375F}, {"Gelu", -0.171F},  {"Mish", -0.309F}};
  const auto found = floors.find(op);
  return found == floors.end() ? std::nullopt : std::optional(found->second);
}

/// The inputs among whose elements the results lie.
std::span<const ValueId> enclosing_inputs(const Node& node) {
  const std::string_view op = node.op->name();
  const bool averages = op == "AveragePool" || op == "GlobalAveragePool";
  return averages ? std::span(node.inputs).first(1) : passes::passed_through(node);
}

Bounds bounds_of_results(const Graph& graph, const Node& node, std::span<const Bounds> all) {
  const std::string_view op = node.op->name();
  if (const std::optional<float> floor = floor_of_activation(op)) {
    return {*floor, op == "Relu" ? all[node.inputs[0]].reach : std::nullopt};
  }
  if (op == "Add") return {all[node.inputs[0]].least + all[node.inputs[1]].least};
  if (op == "Clip" && node.inputs.size() > 1 && node.inputs[1] != no_value) {
    const Tensor& least = graph.values[node.inputs[1]].constant;
    if (least && least.size() == 1) return {static_cast<float>(ops::load_first<double>(least))};
  }
  const std::span<const ValueId> sources = enclosing_inputs(node);
  if (sources.empty()) return {};
  Bounds joined{0, 0};
  for (const ValueId id : sources) {
    const std::optional<float> reach = all[id].reach;
    joined = {
        std::min(joined.least, all[id].least),
        joined.reach && reach ? std::optional(std::max(*joined.reach, *reach)) : std::nullopt};
  }
  return joined;
}

void derive_from_inputs(const Graph& graph, std::span<Bounds> all) {
  for (const Layer& layer : graph.layers) {
    for (const Node& node : layer.nodes) {
      const Bounds derived = bounds_of_results(graph, node, all);
      for (const ValueId id : node.outputs) {
        if (id != no_value)
          all[id] = {derived.least, all[id].reach ? all[id].reach : derived.reach};
      }
    }
  }
}

/// TensorRT writes the parts of a concatenation straight into it, and may not list them.
void derive_from_results(const Graph& graph, std::span<Bounds> all) {
  for (const Layer& layer : graph.layers | std::views::reverse) {
    const Node& node = layer.main();
    if (node.op->name() == "Slice" || node.op->name() == "Split") continue;
    for (const ValueId id : passes::passed_through(node)) {
      if (!all[id].reach) all[id].reach = all[node.outputs.front()].reach;
    }
  }
}

}  // namespace

quantize::Ranges complete_ranges(const Graph& graph, const Reaches& reaches) {
  std::vector<Bounds> all(graph.values.size());
  const auto look_up = [&](const std::string& name, ValueId id) {
    const float* const reach = quantize::entry_for(reaches, name);
    if (reach != nullptr && *reach > 0) all[id].reach = *reach;
  };
  for (const GraphPort& port : graph.outputs) look_up(port.name, port.value);
  for (ValueId id = 0; id < all.size(); ++id) look_up(graph.values[id].name, id);

  derive_from_inputs(graph, all);
  derive_from_results(graph, all);

  quantize::Ranges ranges;
  for (ValueId id = 0; id < all.size(); ++id) {
    const auto& [least, reach] = all[id];
    if (reach && !graph.values[id].constant)
      ranges[graph.values[id].name] = {std::clamp(least, -*reach, 0.0F), *reach};
  }
  return ranges;
}

}  // namespace tachy::tensorrt
