#include "import/onnx/expansions/expansions.hpp"

#include "import/onnx/rewrites.hpp"
#include "import/onnx/translate.hpp"
#include "ops/registry.hpp"

namespace tachy::onnx {
namespace {

Expansions make_expansions() {
  Expansions table;
  add_block_quantized_operators(table);
  add_fused_operators(table);
  add_nms_plugins(table);
  add_old_operators(table);
  add_qlinear_operators(table);
  add_standard_operators(table);
  add_transformer_operators(table);
  return table;
}

bool draws_random_numbers(std::string_view op) {
  return op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial";
}

}  // namespace

void expand_operators(ModelMessage& model, TensorReader& tensors) {
  static const Expansions table = make_expansions();
  float seed = 0;
  NodeWriter::rewrite(model, tensors, [&](NodeWriter& writer, NodeMessage& node) {
    if (ops::is_external(ops::external_name(node.domain, node.op))) return false;
    const std::string_view domain = is_default_domain(node.domain) ? "" : node.domain;
    // Below zero, out of the way of the seeds that exporters write.
    if (draws_random_numbers(node.op) && find_attribute(node, "seed") == nullptr) {
      node.attributes.push_back(real_message("seed", --seed));
    }
    Names outputs;
    if (const auto found = table.find({domain, node.op}); found != table.end()) {
      outputs = found->second(writer, node);
    }
    if (outputs.empty() && domain.empty() && writer.opset() < 7) {
      outputs = expand_early_opset(writer, node);
    }
    if (!outputs.empty()) writer.give(outputs);
    return !outputs.empty();
  });
}

}  // namespace tachy::onnx
