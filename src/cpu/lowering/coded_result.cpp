#include "cpu/lowering/coded_result.hpp"

#include <limits>

#include "cpu/lowering/cost.hpp"
#include "cpu/lowering/result_axes.hpp"

namespace tachy::cpu {
namespace {

Activation activation_of(StageOp op) {
  if (op == StageOp::silu) return Activation::silu;
  if (op == StageOp::gelu) return Activation::gelu;
  return op == StageOp::hard_swish ? Activation::hard_swish : Activation::none;
}

}  // namespace

CodedResult::CodedResult(StepBuilder& step, const KernelSet& kernels, const Graph& graph,
                         const Layer& layer, const Filters& filters, float input_scale)
    : scales_(filters.narrow->scales),
      bias_(read_convolution_bias(step, layer.main())),
      clamp_{.op = StageOp::clamp,
             .alpha = -std::numeric_limits<float>::infinity(),
             .beta = std::numeric_limits<float>::infinity()} {
  for (float& scale : scales_) scale *= input_scale;

  // The kernel itself does a bias at the start, and a residual, a clamp and a Narrow at the end.
  const ResultAxes axes(graph, layer);
  const CodedEpilogue parts(graph, layer);
  if (parts.bias != no_value) bias_ = axes.read(step, parts.bias);
  if (parts.residual != no_value) residual_ = axes.read_codes(step, parts.residual);
  if (parts.clamp) clamp_ = *parts.clamp;

  std::span specs(parts.stages);
  if (!specs.empty()) activation_ = activation_of(specs[0].op);
  if (activation_ != Activation::none) {
    specs = specs.subspan(1);
    if (!specs.empty() && specs[0].op == StageOp::multiply && axes.is_one_row(specs[0].operand) &&
        axes.fills_columns(specs[0].operand)) {
      factors_ = axes.read(step, specs[0].operand);
      specs = specs.subspan(1);
    }
  }
  if (!bias_) zeros_.resize(filters.groups * filters.columns);

  for (const StageSpec& spec : specs) {
    stages_.push_back({make_stage(kernels, spec, !scales_.empty())});
    if (spec.operand != no_value) stages_.back().operand = axes.read(step, spec.operand);
  }
  output_ = axes.write_codes(step, layer.outputs()[0]);
}

double CodedResult::cycles(const KernelSet& kernels, const Graph& graph, const Layer& layer) {
  return vector_cycles(kernels, element_count(graph.shape(layer.outputs()[0])),
                       2 + stage_operations(epilogue_stages(graph, layer))) +
         traffic_cycles(graph, layer);
}

bool CodedResult::is_plain() const {
  const DataType code = scales_.empty() ? DataType::float16 : DataType::uint8;
  return activation_ == Activation::none && stages_.empty() && output_.grid.code == code &&
         (!residual_ || residual_->grid.code == code);
}

void CodedResult::bind(CodedTarget& target, const Frame& frame) const {
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    target.stages_[index] = stages_[index].bind(frame);
  }
  target.to = {.integer_sums = !scales_.empty(),
               .scales = scales_.empty() ? nullptr : scales_.data(),
               .bias = bias_ ? bias_->at(frame) : zeros_.data(),
               .activation = activation_,
               .factors = factors_ ? factors_->at(frame) : nullptr,
               .stages = target.stages_.data(),
               .stage_count = static_cast<int>(stages_.size()),
               .residual = residual_ ? residual_->from_row(frame) : CodedRows{},
               .low = clamp_.alpha,
               .high = clamp_.beta,
               .result = output_.from_row(frame),
               .is_plain = is_plain()};
}

}  // namespace tachy::cpu
