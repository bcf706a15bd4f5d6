#include "lowering/stage_spec.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>

#include "ops/elements.hpp"
#include "ops/gelu.hpp"
#include "ops/narrow.hpp"
#include "plugin/operator.hpp"

namespace tachy {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

struct UnaryStage {
  std::string_view name;
  StageSpec spec;
};

constexpr std::array<UnaryStage, 18> unary_stages{{
    {"Relu", {.op = StageOp::clamp, .alpha = 0, .beta = infinity}},
    {"Neg", scaling(-1)},
    {"HardSwish", {StageOp::hard_swish}},
    {"Sigmoid", {StageOp::sigmoid}},
    {"Silu", {StageOp::silu}},
    {"Erf", {StageOp::erf}},
    {"Tanh", {StageOp::tanh}},
    {"Softplus", {StageOp::softplus}},
    {"Mish", {StageOp::mish}},
    {"Sin", {StageOp::sin}},
    {"Cos", {StageOp::cos}},
    {"Log", {StageOp::log}},
    {"Round", {StageOp::round}},
    {"Floor", {StageOp::floor}},
    {"Exp", {StageOp::exp}},
    {"Sqrt", {StageOp::sqrt}},
    {"Abs", {StageOp::absolute}},
    {"Reciprocal", {StageOp::reciprocal}},
}};

struct BinaryStage {
  std::string_view name;
  StageOp running_first;
  std::optional<StageOp> running_second;
};

constexpr std::array<BinaryStage, 8> binary_stages{{
    {"Add", StageOp::add, StageOp::add},
    {"Sum", StageOp::add, StageOp::add},
    {"Sub", StageOp::subtract, StageOp::subtract_from},
    {"Mul", StageOp::multiply, StageOp::multiply},
    {"Div", StageOp::divide, StageOp::divide_into},
    {"Max", StageOp::maximum, StageOp::maximum},
    {"Min", StageOp::minimum, StageOp::minimum},
    {"PRelu", StageOp::prelu, std::nullopt},
}};

/// Input `index` if it is one constant number, and `otherwise` if it is left out.
std::optional<float> scalar_input(const Graph& graph, const Node& node, std::size_t index,
                                  float otherwise) {
  if (index >= node.inputs.size() || node.inputs[index] == no_value) return otherwise;
  const Tensor& constant = graph.values[node.inputs[index]].constant;
  if (!constant || constant.size() != 1) return std::nullopt;
  return static_cast<float>(ops::load_all<double>(constant).front());
}

StageSpec nearest_stage(const Grid& grid) {
  if (!grid.is_integer()) return {StageOp::nearest_half};
  return {grid.code == DataType::uint8 ? StageOp::nearest_byte : StageOp::nearest_short, no_value,
          grid.scale, static_cast<float>(grid.zero)};
}

std::optional<StageSpec> parametrised_stage(const Graph& graph, const Node& node) {
  const std::string_view name = node.op->name();
  const auto attribute = [&](const char* key) {
    return std::get<float>(node.op->attributes().at(key));
  };
  if (name == "LeakyRelu") return StageSpec{.op = StageOp::leaky_relu, .alpha = attribute("alpha")};
  if (name == "HardSigmoid") {
    return StageSpec{StageOp::hard_sigmoid, no_value, attribute("alpha"), attribute("beta")};
  }
  if (name == "Elu" || name == "Selu" || (name == "Celu" && attribute("alpha") == 1)) {
    const float gamma = name == "Selu" ? attribute("gamma") : 1;
    return StageSpec{StageOp::elu, no_value, attribute("alpha") * gamma, gamma};
  }
  if (const auto* gelu = node.op->as<ops::Gelu>()) {
    const bool exact = gelu->approximate == ops::Gelu::Approximation::none;
    return StageSpec{exact ? StageOp::gelu : StageOp::gelu_tanh};
  }
  if (const auto* op = node.op->as<plugin::PluginOperator>();
      op != nullptr && op->is_elementwise()) {
    return StageSpec{.op = StageOp::external, .external = op};
  }
  if (const auto* narrow = node.op->as<ops::Narrow>()) return nearest_stage(narrow->grid);
  if (name == "Clip") {
    const auto low = scalar_input(graph, node, 1, -infinity);
    const auto high = scalar_input(graph, node, 2, infinity);
    if (low && high) return StageSpec{StageOp::clamp, no_value, *low, *high};
  }
  if (name == "Pow") {
    if (const auto exponent = scalar_input(graph, node, 1, 0)) return power_stage(*exponent);
  }
  return std::nullopt;
}

/// What `node` does to its input `running`, if it is all float32 and a stage can do it.
std::optional<StageSpec> stage_of(const Graph& graph, const Node& node, ValueId running) {
  if (!is_float32(graph, running) || !is_float32(graph, node.outputs[0])) return std::nullopt;
  const bool first = node.inputs[0] == running;
  if (node.op->name() == "Mul") {
    if (const auto factor = scalar_input(graph, node, first ? 1 : 0, 1)) return scaling(*factor);
  }
  for (const BinaryStage& binary : binary_stages) {
    if (binary.name != node.op->name() || node.inputs.size() != 2) continue;
    if (first) return StageSpec{binary.running_first, node.inputs[1]};
    if (binary.running_second) return StageSpec{*binary.running_second, node.inputs[0]};
  }
  if (!first) return std::nullopt;
  for (const UnaryStage& unary : unary_stages) {
    if (unary.name == node.op->name()) return unary.spec;
  }
  return parametrised_stage(graph, node);
}

}  // namespace

std::optional<StageSpec> power_stage(float exponent) {
  // Errors grow with the exponent.
  constexpr float largest = 16;
  if (!(std::fabs(exponent) <= largest)) return std::nullopt;
  if (exponent == 2) return StageSpec{StageOp::square};
  if (exponent == 0.5F) return StageSpec{StageOp::sqrt};
  const bool whole = exponent == std::floor(exponent);
  return StageSpec{.op = whole ? StageOp::whole_power : StageOp::fractional_power,
                   .alpha = exponent};
}

bool is_float32(const Graph& graph, ValueId value) {
  return graph.type(value).type == DataType::float32;
}

ValueId running_input(const Graph& graph, const Node& node) {
  return std::ranges::max(node.inputs, {}, [&](ValueId id) {
    return id == no_value ? std::pair(std::int64_t{0}, false)
                          : std::pair(element_count(graph.shape(id)), !graph.values[id].constant);
  });
}

std::optional<StageSpec> first_stage(const Graph& graph, const Node& node) {
  if (node.op->kind() != OperatorKind::elementwise) return std::nullopt;
  return stage_of(graph, node, running_input(graph, node));
}

std::vector<StageSpec> epilogue_stages(const Graph& graph, const Layer& layer) {
  // The main node may need two stages of its own.
  constexpr std::size_t longest = most_stages - 2;
  std::vector<StageSpec> stages;
  ValueId running = layer.main().outputs[0];
  for (const Node& node : layer.epilogue()) {
    const auto stage = stage_of(graph, node, running);
    if (!stage || graph.shape(node.outputs[0]) != graph.shape(running) ||
        stages.size() == longest) {
      break;
    }
    stages.push_back(*stage);
    running = node.outputs[0];
  }
  return stages;
}

std::vector<StageSpec> chain_stages(const Graph& graph, const Layer& layer) {
  const std::optional<StageSpec> first = first_stage(graph, layer.main());
  if (!first) return {};
  std::vector<StageSpec> stages = epilogue_stages(graph, layer);
  stages.insert(stages.begin(), *first);
  return stages;
}

double stage_operations(const std::vector<StageSpec>& stages) {
  double operations = 0;
  for (const StageSpec& stage : stages) {
    operations += is_transcendental(stage.op) ? 14 : 2;
  }
  return operations;
}

}  // namespace tachy
