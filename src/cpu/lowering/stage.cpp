#include "cpu/lowering/stage.hpp"

#include "cpu/kernels/coded_interface.hpp"
#include "plugin/operator.hpp"

namespace tachy::cpu {

Stage make_stage(const KernelSet& kernels, const StageSpec& spec, bool exact) {
  if (spec.op != StageOp::external) {
    return {.run = (exact ? kernels.coded->exact_stage : kernels.stage)(spec.op),
            .alpha = spec.alpha,
            .beta = spec.beta};
  }
  const auto run = [](const Stage& stage, const StageBlock& block) {
    const auto& [function, state] = *static_cast<const plugin::PluginOperator::Map*>(stage.context);
    function(state, block.source, block.source_stride, block.target, block.target_stride,
             block.rows, block.columns);
  };
  return {.run = run, .context = &spec.external->as<plugin::PluginOperator>()->map(kernels.width)};
}

}  // namespace tachy::cpu
