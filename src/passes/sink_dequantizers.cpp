#include "passes/sink_dequantizers.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "graph/evaluate.hpp"
#include "ops/registry.hpp"
#include "ops/transpose.hpp"
#include "passes/quantization.hpp"
#include "passes/splicer.hpp"

namespace tachy::passes {
namespace {

void sink_dequantizer(Splicer& splicer, const Node& node) {
  const auto* transpose = node.op->as<ops::Transpose>();
  if (transpose == nullptr && node.op->name() != "Gather") return;
  const Graph& graph = splicer.graph();
  const Node* found = splicer.producer(node.inputs[0], dequantize_op);
  if (found == nullptr || !has_constant_parameters(graph, *found)) return;
  Node dequantizer = *found;
  const Tensor codes = graph.values[dequantizer.inputs[0]].constant;
  if (!codes || integer_attribute(dequantizer, "block_size") != 0) return;
  const bool per_tensor = graph.values[dequantizer.inputs[1]].constant.size() == 1;

  if (transpose == nullptr) {
    // With constant indices it is better folded.
    if (!per_tensor || graph.values[node.inputs[1]].constant) return;
    dequantizer.inputs[0] =
        splicer.add("Gather", {dequantizer.inputs[0], node.inputs[1]}, node.op->attributes());
  } else {
    dequantizer.inputs[0] = splicer.constant(evaluate(*transpose, std::vector{codes}).front());
    if (!per_tensor) {
      const std::size_t rank = codes.shape().size();
      const auto order = transpose->permutation(rank);
      const auto axis = normalize_axis(integer_attribute(dequantizer, "axis"), rank);
      const std::int64_t moved = std::ranges::find(order, axis) - order.begin();
      dequantizer.op = ops::make(dequantize_op, {{"axis", moved}});
    }
  }
  dequantizer.outputs = node.outputs;
  splicer.add(dequantizer);
}

}  // namespace

void sink_dequantizers(Graph& graph) { Splicer::sweep(graph, sink_dequantizer); }

}  // namespace tachy::passes
