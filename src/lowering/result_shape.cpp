#include "lowering/result_shape.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/conv.hpp"
#include "ops/conv_transpose.hpp"
#include "ops/matrix_product.hpp"

namespace tachy {
namespace {

bool is_matrix_product(const Node& node) {
  return node.op->as<ops::MatMul>() != nullptr || node.op->as<ops::Gemm>() != nullptr;
}

/// Gemm's scale and addend, as stages.
std::vector<StageSpec> own_stages(const Node& node) {
  std::vector<StageSpec> stages;
  if (const auto* gemm = node.op->as<ops::Gemm>()) {
    if (gemm->alpha != 1) stages.push_back(scaling(gemm->alpha));
    if (node.inputs.size() > 2 && node.inputs[2] != no_value) {
      TACHY_ASSERT(gemm->beta == 1);
      stages.push_back({StageOp::add, node.inputs[2]});
    }
  }
  return stages;
}

}  // namespace

bool is_convolution(const Node& node) {
  return node.op->as<ops::Conv>() != nullptr || node.op->as<ops::ConvTranspose>() != nullptr;
}

ValueId convolution_bias(const Node& node) {
  return is_convolution(node) && node.inputs.size() > 2 ? node.inputs[2] : no_value;
}

bool has_weight_matrix(const Graph& graph, const Node& node) {
  return node.inputs.size() > 1 && graph.values[node.inputs[1]].constant &&
         graph.shape(node.inputs[1]).size() == 2;
}

std::size_t fusable_epilogue_length(const Graph& graph, const Layer& layer) {
  const std::vector<StageSpec> stages = epilogue_stages(graph, layer);
  if (!is_convolution(layer.main()) && !is_matrix_product(layer.main())) {
    return first_stage(graph, layer.main()) ? stages.size() : 0;
  }
  if (graph.shape(layer.main().outputs[0]).empty()) return 0;
  const ResultShape axes(graph, layer);
  const auto unreadable = std::ranges::find_if(stages, [&](const StageSpec& stage) {
    return stage.operand != no_value && !axes.can_read(stage.operand);
  });
  return static_cast<std::size_t>(unreadable - stages.begin());
}

std::vector<StageSpec> product_stages(const Graph& graph, const Layer& layer) {
  std::vector<StageSpec> specs = own_stages(layer.main());
  const std::vector<StageSpec> fused = epilogue_stages(graph, layer);
  TACHY_ASSERT(fused.size() == layer.epilogue().size());
  specs.insert(specs.end(), fused.begin(), fused.end());
  return specs;
}

ResultShape::ResultShape(const Graph& graph, const Layer& layer)
    : graph_(&graph),
      shape_(graph.shape(layer.main().outputs[0])),
      convolution_(is_convolution(layer.main())),
      batched_(!convolution_ && !has_weight_matrix(graph, layer.main())) {}

Shape ResultShape::aligned(ValueId operand) const {
  Shape shape = graph_->shape(operand);
  shape.insert(shape.begin(), shape_.size() - shape.size(), 1);
  return shape;
}

bool ResultShape::can_read(ValueId operand) const {
  const Shape shape = aligned(operand);
  const std::int64_t rows = element_count(shape) / shape[column_axis()];
  return batched_ || rows == 1 || rows == element_count(shape_) / shape_[column_axis()];
}

bool ResultShape::is_one_row(ValueId operand) const {
  const Shape shape = aligned(operand);
  return element_count(shape) == shape[column_axis()];
}

bool ResultShape::fills_columns(ValueId operand) const {
  return aligned(operand)[column_axis()] == shape_[column_axis()];
}

CodedEpilogue::CodedEpilogue(const Graph& graph, const Layer& layer)
    : stages(product_stages(graph, layer)) {
  const ResultShape axes(graph, layer);
  const auto adds_columns = [&](const StageSpec& spec) {
    return spec.op == StageOp::add && axes.fills_columns(spec.operand);
  };
  if (convolution_bias(layer.main()) == no_value && !stages.empty() && adds_columns(stages[0]) &&
      axes.is_one_row(stages[0].operand)) {
    bias = stages[0].operand;
    stages.erase(stages.begin());
  }
  if (graph.values[layer.outputs()[0]].grid.is_narrow()) stages.pop_back();
  if (!stages.empty() && stages.back().op == StageOp::clamp) {
    clamp = stages.back();
    stages.pop_back();
  }
  if (!stages.empty() && adds_columns(stages.back())) {
    residual = stages.back().operand;
    stages.pop_back();
  }
}

}  // namespace tachy
