// What ONNX Runtime's quantizers write, as ONNX's own operators between DequantizeLinear and
// QuantizeLinear.
#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "import/onnx/expansions/expansions.hpp"
#include "import/onnx/translate.hpp"

namespace tachy::onnx {
namespace {

/// An operand is followed by its scale and zero point.
Name dequantized(NodeWriter& writer, const NodeMessage& node, std::size_t at,
                 std::int64_t axis = 1) {
  return writer.add(
      "DequantizeLinear",
      {required_input(node, at), required_input(node, at + 1), optional_name(node.inputs, at + 2)},
      {integer_message("axis", axis)});
}

/// Without a zero point, the result's type would be that of the operands.
Name quantized(NodeWriter& writer, Name real, const NodeMessage& node, std::size_t scale) {
  const Name zero_point = optional_name(node.inputs, scale + 1);
  if (zero_point.empty()) fail_unsupported("a result without a zero point is not supported");
  return writer.add("QuantizeLinear", {real, required_input(node, scale), zero_point});
}

Name move_channels(NodeWriter& writer, Name value, std::int64_t rank, bool to_front) {
  std::vector<std::int64_t> order(static_cast<std::size_t>(std::max<std::int64_t>(rank, 3)));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, to_front ? order.end() - 1 : order.begin() + 2, order.end());
  return writer.add("Transpose", {value}, {integers_message("perm", std::move(order))});
}

std::int64_t picture_rank(const NodeWriter& writer, const NodeMessage& node) {
  if (const AttributeMessage* const window = find_attribute(node, "kernel_shape")) {
    return std::ssize(window->integers) + 2;
  }
  // The Transpose refuses a tensor of which this is not true.
  return writer.rank_of(optional_name(node.inputs, node.op == "QLinearConv" ? 3 : 0)).value_or(4);
}

/// Runs `expand` on the node with its channels first, and puts them back.
template <Expand expand>
Names with_channels_first(NodeWriter& writer, const NodeMessage& node) {
  NodeMessage plain = node;
  plain.attributes = attributes_without(node, {"channels_last"});
  if (integer_or(node, "channels_last", node.op.starts_with("Nhwc") ? 1 : 0) == 0) {
    return expand(writer, plain);
  }
  const std::int64_t rank = picture_rank(writer, node);
  const Name input = required_input(node, 0);
  plain.inputs.front() = move_channels(writer, input, rank, /*to_front=*/true);
  return {move_channels(writer, expand(writer, plain).front(), rank, /*to_front=*/false)};
}

Names expand_as_standard(NodeWriter& writer, const NodeMessage& node) {
  return {writer.add_main(node.op == "NhwcMaxPool" ? "MaxPool" : node.op, node.inputs,
                          node.attributes)};
}

std::string_view float_operator(const NodeMessage& node) {
  return node.op.substr(std::string_view("QLinear").size());
}

template <std::size_t count>
Names expand_between(NodeWriter& writer, const NodeMessage& node) {
  Names operands(count);
  for (std::size_t index = 0; index < count; ++index)
    operands[index] = dequantized(writer, node, 3 * index);
  const Name real = writer.add_main(float_operator(node), operands, node.attributes);
  return {quantized(writer, real, node, 3 * count)};
}

Names expand_qlinear_softmax(NodeWriter& writer, const NodeMessage& node) {
  const Name real = writer.add_main("Softmax", {dequantized(writer, node, 0)},
                                    {integer_message("axis", integer_or(node, "axis", -1))});
  writer.last().opset = integer_or(node, "opset", newest_opset);
  return {quantized(writer, real, node, 3)};
}

Names expand_qlinear_concat(NodeWriter& writer, const NodeMessage& node) {
  Names operands;
  for (std::size_t at = 2; at < node.inputs.size(); at += 3)
    operands.push_back(dequantized(writer, node, at));
  return {quantized(writer, writer.add_main("Concat", operands, node.attributes), node, 0)};
}

Names expand_qlinear_where(NodeWriter& writer, const NodeMessage& node) {
  const Name real = writer.add_main("Where", {required_input(node, 0), dequantized(writer, node, 1),
                                              dequantized(writer, node, 4)});
  return {quantized(writer, real, node, 7)};
}

/// The int32 addend has the accumulators' scale. Without a scale the result is real.
Names expand_qgemm(NodeWriter& writer, const NodeMessage& node) {
  Names operands{dequantized(writer, node, 0),
                 dequantized(writer, node, 3, integer_or(node, "transB", 0) != 0 ? 0 : 1)};
  if (const Name addend = optional_name(node.inputs, 6); !addend.empty()) {
    operands.push_back(writer.add("Mul", {writer.cast(addend, DataType::float32),
                                          writer.add("Mul", {node.inputs[1], node.inputs[4]})}));
  }
  AttributeList attributes = node.attributes;
  attributes.push_back(real_message("beta", real_or(node, "alpha", 1)));
  const Name real = writer.add_main("Gemm", operands, attributes);
  return {optional_name(node.inputs, 7).empty() ? real : quantized(writer, real, node, 7)};
}

Names expand_integer_to_float(NodeWriter& writer, const NodeMessage& node) {
  const Name product = multiply_quantized(
      writer, {required_input(node, 0), required_input(node, 2), optional_name(node.inputs, 4)},
      {required_input(node, 1), required_input(node, 3), optional_name(node.inputs, 5)});
  return {writer.plus(product, optional_name(node.inputs, 6))};
}

Names expand_dynamic_matmul(NodeWriter& writer, const NodeMessage& node) {
  const Names left = writer.add_with_outputs(3, "DynamicQuantizeLinear", {required_input(node, 0)});
  const Name product = multiply_quantized(
      writer, {left[0], left[1], left[2]},
      {required_input(node, 1), required_input(node, 2), optional_name(node.inputs, 3)});
  return {writer.plus(product, optional_name(node.inputs, 4))};
}

/// The weights are stored transposed. The states stay floats, where ONNX Runtime rounds them.
Names expand_dynamic_lstm(NodeWriter& writer, const NodeMessage& node) {
  Names inputs = node.inputs;
  inputs.resize(8);
  for (const std::size_t at : {1, 2}) {
    const auto by_column = [&](std::size_t index) {
      return writer.add("Reshape", {writer.cast(required_input(node, index), DataType::float32),
                                    writer.integers({0, 1, -1})});
    };
    const Name steps = writer.add(
        "Sub", {writer.cast(required_input(node, at), DataType::float32), by_column(7 + 2 * at)});
    inputs[at] = writer.add("Transpose", {writer.add("Mul", {steps, by_column(6 + 2 * at)})},
                            {integers_message("perm", {0, 2, 1})});
  }
  return writer.add_with_outputs(3, "LSTM", inputs, node.attributes);
}

}  // namespace

Name multiply_quantized(NodeWriter& writer, QuantizedMatrix left, QuantizedMatrix right) {
  const Name sums = writer.add_main("MatMulInteger",
                                    {left.values, right.values, left.zero_point, right.zero_point});
  return writer.add(
      "Mul", {writer.cast(sums, DataType::float32), writer.add("Mul", {left.scale, right.scale})});
}

void add_qlinear_operators(Expansions& table) {
  table.insert({
      {{microsoft, "DynamicQuantizeLSTM"}, expand_dynamic_lstm},
      {{microsoft, "DynamicQuantizeMatMul"}, expand_dynamic_matmul},
      {{microsoft, "MatMulIntegerToFloat"}, expand_integer_to_float},
      {{microsoft, "NhwcMaxPool"}, with_channels_first<expand_as_standard>},
      {{microsoft, "QGemm"}, expand_qgemm},
      {{microsoft, "QLinearAdd"}, expand_between<2>},
      {{microsoft, "QLinearAveragePool"}, with_channels_first<expand_between<1>>},
      {{microsoft, "QLinearConcat"}, expand_qlinear_concat},
      {{microsoft, "QLinearConv"}, with_channels_first<expand_as_standard>},
      {{microsoft, "QLinearGlobalAveragePool"}, with_channels_first<expand_between<1>>},
      {{microsoft, "QLinearLeakyRelu"}, expand_between<1>},
      {{microsoft, "QLinearMul"}, expand_between<2>},
      {{microsoft, "QLinearSigmoid"}, expand_between<1>},
      {{microsoft, "QLinearSoftmax"}, expand_qlinear_softmax},
      {{microsoft, "QLinearWhere"}, expand_qlinear_where},
      {{microsoft, "QuantizeLinear"}, expand_as_standard},
  });
}

}  // namespace tachy::onnx
