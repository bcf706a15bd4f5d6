// Element-wise nodes as stages: one operation each on a running value.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "lowering/stage_op.hpp"

namespace tachy {

/// A longer chain is cut, so that a step's stages fit on the stack.
inline constexpr std::size_t most_stages = 16;

struct StageSpec {
  StageOp op;
  ValueId operand = no_value;
  float alpha = 0;
  float beta = 0;
  const Operator* external = nullptr;  ///< It lives as long as the plan.
};

constexpr StageSpec scaling(float factor) { return {.op = StageOp::scale, .alpha = factor}; }

/// The input of a stand-alone element-wise node that its chain starts from: the largest.
ValueId running_input(const Graph& graph, const Node& node);

/// What a stand-alone node does to that input, if it is element-wise and a stage can do it.
std::optional<StageSpec> first_stage(const Graph& graph, const Node& node);

/// The stages of a layer's epilogue, up to the first node that has none or that enlarges the
/// result.
std::vector<StageSpec> epilogue_stages(const Graph& graph, const Layer& layer);

/// `first_stage` of an element-wise layer, and then those of its epilogue. Empty without a first.
std::vector<StageSpec> chain_stages(const Graph& graph, const Layer& layer);

/// x to the power of `exponent`, unless that is too large.
std::optional<StageSpec> power_stage(float exponent);

/// Roughly how many vector operations the stages take.
double stage_operations(const std::vector<StageSpec>& stages);

bool is_float32(const Graph& graph, ValueId value);

}  // namespace tachy
