// Stages as the CPU runs them.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "lowering/stage_spec.hpp"

namespace tachy::cpu {

/// The stage without its operand. An `exact` one gives the same bits on every instruction set.
Stage make_stage(const KernelSet& kernels, const StageSpec& spec, bool exact = false);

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

}  // namespace tachy::cpu
