// Element-wise nodes as the stages that kernels know.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "cpu/kernels/interface.hpp"
#include "graph/graph.hpp"

namespace tachy::cpu {

/// A longer chain is cut, so that a step's stages fit on the stack.
inline constexpr std::size_t most_stages = 16;

struct StageSpec {
  StageOp op;
  ValueId operand = no_value;
  float alpha = 0;
  float beta = 0;
  const Operator* external = nullptr;  ///< It lives as long as the plan.
};

/// The stage without its operand. An `exact` one gives the same bits on every instruction set.
Stage make_stage(const KernelSet& kernels, const StageSpec& spec, bool exact = false);

constexpr StageSpec scaling(float factor) { return {.op = StageOp::scale, .alpha = factor}; }

/// What `node` does to its input `running`, if it is all float32 and a stage can do it.
std::optional<StageSpec> stage_of(const Graph& graph, const Node& node, ValueId running);

/// The input of a stand-alone element-wise node that its chain starts from: the largest.
ValueId running_input(const Graph& graph, const Node& node);

/// What a stand-alone node does to that input, if it is element-wise and a stage can do it.
std::optional<StageSpec> first_stage(const Graph& graph, const Node& node);

/// The stages of a layer's epilogue, up to the first node that has none or that enlarges the
/// result.
std::vector<StageSpec> epilogue_stages(const Graph& graph, const Layer& layer);

/// x to the power of `exponent`, unless that is too large.
std::optional<StageSpec> power_stage(float exponent);

/// Rows of floats, for the steps of a tactic that are themselves element-wise.
struct FloatRows {
  float* data;
  std::int64_t stride;  ///< 0 repeats one row.
};

/// target = source `op` operand, on `rows` by `columns` values.
inline void run_stage(const KernelSet& kernels, StageOp op, std::int64_t rows, std::int64_t columns,
                      FloatRows target, FloatRows source, FloatRows operand = {}) {
  const Stage stage{kernels.stage(op), operand.data, operand.stride, 1};
  stage.run(stage, {source.data, source.stride, target.data, target.stride, 0, 0, rows, columns});
}

/// Roughly how many vector operations the stages take.
double stage_operations(const std::vector<StageSpec>& stages);

bool is_float32(const Graph& graph, ValueId value);

}  // namespace tachy::cpu
