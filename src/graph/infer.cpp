#include "graph/infer.hpp"

#include "base/error.hpp"
#include "graph/limits.hpp"

namespace tachy {
namespace {

template <class IsGiven>
void check_inputs(const Arity& arity, std::size_t count, const IsGiven& is_given) {
  if (count < arity.required_inputs) {
    fail_invalid("expected at least {} inputs, found {}", arity.required_inputs, count);
  }
  if (count > arity.most_inputs) {
    fail_invalid("expected at most {} inputs, found {}", arity.most_inputs, count);
  }
  const std::size_t required = arity.most_inputs == Arity::variadic ? count : arity.required_inputs;
  for (std::size_t index = 0; index < required; ++index) {
    if (!is_given(index)) fail_invalid("input {} is required, but was left out", index);
  }
}

void check_arity(const Node& node) {
  const Arity arity = node.op->arity();
  check_inputs(arity, node.inputs.size(),
               [&](std::size_t index) { return node.inputs[index] != no_value; });
  if (node.outputs.empty() ||
      (node.outputs[0] == no_value && arity.most_outputs != Arity::variadic)) {
    fail_invalid("the first output is required, but was left out");
  }
  check_output_count(node.outputs.size(), arity.most_outputs);
}

}  // namespace

bool infer_node_types(Graph& graph, const Node& node) {
  check_arity(node);
  const auto operands = graph.operands(node);
  if (!operands) return false;
  auto types = infer_checked(*node.op, *operands);
  if (!types) return false;
  check_output_count(node.outputs.size(), types->size());
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    const ValueId id = node.outputs[index];
    if (id != no_value) graph.values[id].type = std::move((*types)[index]);
  }
  return true;
}

bool infer_types(Graph& graph, const Layer& layer) {
  bool known = true;
  for (const Node& node : layer.nodes) {
    known &= with_context([&] { return describe(layer); },
                          [&] { return infer_node_types(graph, node); });
  }
  return known;
}

std::optional<std::vector<TensorType>> infer_checked(const Operator& op, Operands inputs) {
  check_inputs(op.arity(), inputs.size(),
               [&](std::size_t index) { return inputs[index].has_value(); });
  auto types = op.infer(inputs);
  if (types) {
    for (const TensorType& type : *types) check_tensor_size(type.shape);
  }
  return types;
}

void check_output_count(std::size_t used, std::size_t available) {
  if (used > available) fail_invalid("expected at most {} outputs, found {}", available, used);
}

}  // namespace tachy
