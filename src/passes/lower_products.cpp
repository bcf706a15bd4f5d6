#include "passes/lower_products.hpp"

#include "ops/matrix_product.hpp"
#include "passes/expansion.hpp"

namespace tachy::passes {
namespace {

void scale_addend_first(Expansion& expansion, const Node& node, float beta) {
  // With a beta of zero the addend is not read, not even its NaNs.
  if (beta == 1 || node.inputs.size() < 3 || node.inputs[2] == no_value) return;
  std::vector inputs{node.inputs[0], node.inputs[1]};
  if (beta != 0) inputs.push_back(expansion.add("Mul", {node.inputs[2], expansion.scalar(beta)}));
  Attributes attributes = node.op->attributes();
  attributes["beta"] = 1.0F;
  expansion.add("Gemm", inputs, attributes);
}

void make_matrices(Expansion& expansion, const Node& node) {
  const Graph& graph = expansion.graph();
  Shape left = graph.shape(node.inputs[0]);
  Shape right = graph.shape(node.inputs[1]);
  const Shape output = graph.shape(node.outputs[0]);
  const bool has_weights = right.size() == 2 && graph.values[node.inputs[1]].constant;
  if (has_weights || (left.size() > 1 && right.size() > 1)) return;
  if (left.size() == 1) left.insert(left.begin(), 1);
  if (right.size() == 1) right.push_back(1);
  const ValueId product = expansion.add("MatMul", {expansion.reshape(node.inputs[0], left),
                                                   expansion.reshape(node.inputs[1], right)});
  expansion.reshape(product, output);
}

}  // namespace

bool lower_products(Graph& graph) {
  return Expansion::sweep(graph, {"Gemm", "MatMul"}, [](Expansion& expansion, const Node& node) {
    if (const auto* gemm = node.op->as<ops::Gemm>()) {
      scale_addend_first(expansion, node, gemm->beta);
    } else {
      make_matrices(expansion, node);
    }
  });
}

}  // namespace tachy::passes
