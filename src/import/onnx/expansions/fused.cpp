// What ONNX Runtime's graph optimiser fuses. Tachy's own passes fuse the parts again.
#include <vector>

#include "base/error.hpp"
#include "import/onnx/expansions/expansions.hpp"

namespace tachy::onnx {
namespace {

Names expand_fused_conv(NodeWriter& writer, const NodeMessage& node) {
  const Name conv = writer.add_main(
      "Conv", {required_input(node, 0), required_input(node, 1), optional_name(node.inputs, 2)},
      attributes_without(node, {"activation", "activation_params"}));
  const Name sum = writer.plus(conv, optional_name(node.inputs, 3));
  const AttributeMessage* const activation = find_attribute(node, "activation");
  if (activation == nullptr || activation->text.empty()) return {sum};

  const AttributeMessage* const given = find_attribute(node, "activation_params");
  const std::vector<float> numbers = given != nullptr ? given->reals : std::vector<float>();
  if (numbers.size() > 2) fail_invalid("expected up to 2 'activation_params'");
  Names inputs{sum};
  AttributeList attributes;
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    if (activation->text == "Clip") {
      inputs.push_back(writer.real(numbers[index], node.inputs[1]));
    } else {
      attributes.push_back(real_message(index == 0 ? "alpha" : "beta", numbers[index]));
    }
  }
  return {writer.add(activation->text, inputs, attributes)};
}

Names expand_fused_gemm(NodeWriter& writer, const NodeMessage& node) {
  constexpr std::string_view prefix = "activation_";
  AttributeList of_gemm;
  AttributeList of_activation;
  for (const AttributeMessage& attribute : attributes_without(node, {"activation"})) {
    if (attribute.name.starts_with(prefix)) {
      of_activation.emplace_back(attribute).name.remove_prefix(prefix.size());
    } else {
      of_gemm.push_back(attribute);
    }
  }
  const Name product = writer.add_main("Gemm", node.inputs, of_gemm);
  return {writer.add(required_attribute(node, "activation").text, {product}, of_activation)};
}

Names expand_fused_matmul(NodeWriter& writer, const NodeMessage& node) {
  const auto operand = [&](std::size_t index, Name swaps, Name rows_come_first) {
    const Name value = required_input(node, index);
    const bool is_swapped = integer_or(node, swaps, 0) != 0;
    if (integer_or(node, rows_come_first, 0) != 0) {
      return writer.permute(value, is_swapped ? "i...j->...ji" : "i...j->...ij");
    }
    return is_swapped && writer.rank_of(value) != 1 ? writer.permute(value, "...ij->...ji") : value;
  };
  const Name product = writer.add_main(
      "MatMul", {operand(0, "transA", "transBatchA"), operand(1, "transB", "transBatchB")});
  const float alpha = real_or(node, "alpha", 1);
  return {alpha == 1 ? product : writer.add("Mul", {product, writer.real(alpha, product)})};
}

Names expand_gelu(NodeWriter& writer, const NodeMessage& node) {
  const Name sum = writer.plus(required_input(node, 0), optional_name(node.inputs, 1));
  return {writer.add_main("Gelu", {sum},
                          {text_message("approximate", node.op == "FastGelu" ? "tanh" : "none")})};
}

Names expand_quick_gelu(NodeWriter& writer, const NodeMessage& node) {
  const Name x = required_input(node, 0);
  const float alpha = real_or(node, "alpha", 1.702F);
  const Name scaled = alpha == 1 ? x : writer.add("Mul", {x, writer.real(alpha, x)});
  return {writer.add_main("Mul", {x, writer.add("Sigmoid", {scaled})})};
}

/// ONNX took these over in opset 16 or before.
Names expand_adopted(NodeWriter& writer, const NodeMessage& node) {
  const Name result = writer.add_main(node.op, node.inputs, node.attributes);
  writer.last().opset = 16;
  return {result};
}

}  // namespace

void add_fused_operators(Expansions& table) {
  table.insert({
      {{microsoft, "BiasGelu"}, expand_gelu},
      {{microsoft, "FastGelu"}, expand_gelu},
      {{microsoft, "FusedConv"}, expand_fused_conv},
      {{microsoft, "FusedGemm"}, expand_fused_gemm},
      {{microsoft, "FusedMatMul"}, expand_fused_matmul},
      {{microsoft, "Gelu"}, expand_gelu},
      {{microsoft, "GridSample"}, expand_adopted},
      {{microsoft, "QuickGelu"}, expand_quick_gelu},
      {{microsoft, "TransposeMatMul"}, expand_fused_matmul},
      {{microsoft, "Trilu"}, expand_adopted},
  });
}

}  // namespace tachy::onnx
