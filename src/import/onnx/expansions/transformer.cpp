// What ONNX Runtime's transformer optimiser fuses in an encoder. A decoder's caches are refused.
#include <utility>

#include "base/error.hpp"
#include "import/onnx/expansions/expansions.hpp"

namespace tachy::onnx {
namespace {

AttributeMessage epsilon_of(const NodeMessage& node) {
  return real_message("epsilon", real_or(node, "epsilon", 1e-12F));
}

Names expand_skip_norm(NodeWriter& writer, const NodeMessage& node) {
  const bool is_simplified = node.op == "SkipSimplifiedLayerNormalization";
  // The bias first, which is the one that the matmul before it lost.
  const Name biased =
      writer.plus(required_input(node, 0), optional_name(node.inputs, is_simplified ? 3 : 4));
  const Name sum = writer.add("Add", {biased, required_input(node, 1)});
  const Name result = writer.add_main(
      is_simplified ? "RMSNormalization" : "LayerNormalization",
      {sum, required_input(node, 2), is_simplified ? "" : optional_name(node.inputs, 3)},
      {epsilon_of(node)});
  return {result, "", "", sum};
}

Names expand_simplified_norm(NodeWriter& writer, const NodeMessage& node) {
  return {writer.add_main("RMSNormalization", node.inputs, node.attributes)};
}

Names expand_embeddings(NodeWriter& writer, const NodeMessage& node) {
  const bool is_quantized = node.op.starts_with('Q');
  const auto weights = [&](std::size_t index) {
    const Name stored = required_input(node, index);
    return is_quantized ? writer.add("DequantizeLinear", {stored, required_input(node, index + 6),
                                                          required_input(node, index + 11)})
                        : stored;
  };
  const Name ids = required_input(node, 0);
  const Name positions = is_quantized ? "" : optional_name(node.inputs, 8);
  const Name of_positions =
      positions.empty() ? writer.slice(weights(3), writer.integers({0}), writer.size_of(ids, 1), 0)
                        : writer.add("Gather", {weights(3), positions});
  Name sum = writer.add("Add", {writer.add("Gather", {weights(2), ids}), of_positions});
  if (const Name segments = optional_name(node.inputs, 1); !segments.empty()) {
    sum = writer.add("Add", {sum, writer.add("Gather", {weights(4), segments})});
  }
  const Name result =
      writer.add_main("LayerNormalization", {sum, weights(5), weights(6)}, {epsilon_of(node)});

  const Name mask = optional_name(node.inputs, 7);
  const Name lengths =
      mask.empty()
          ? writer.add("Expand", {writer.integer(0), writer.size_of(ids, 0)})
          : writer.add("ReduceSum", {mask, writer.integers({1})}, {integer_message("keepdims", 0)});
  writer.declare_rank(optional_name(node.outputs, 1), 1);
  return {result, writer.cast(lengths, DataType::int32), sum};
}

/// A list holds where each sequence ends, and may go on with where each starts.
Name keys_within(NodeWriter& writer, Name bounds, Name keys) {
  const Name rows = writer.add(
      "Reshape",
      {writer.cast(bounds, DataType::int64),
       writer.concat({writer.integers({-1}), writer.size_of(keys, 0), writer.integers({1})}, 0)});
  const auto row = [&](std::int64_t index) {
    const Name taken =
        writer.slice(rows, writer.integers({index}), writer.integers({index + 1}), 0);
    return writer.add("ReduceSum", {taken, writer.integers({0})}, {integer_message("keepdims", 0)});
  };
  const Name length = writer.add("Squeeze", {writer.size_of(keys, 1)});
  const Name places = writer.add("Range", {writer.integer(0), length, writer.integer(1)});
  return writer.add("And", {writer.add("Less", {places, row(0)}),
                            writer.add("GreaterOrEqual", {places, row(1)})});
}

/// What to add to the scores. Masked keys get a large number, and not infinity.
Name mask_of_scores(NodeWriter& writer, const NodeMessage& node, Name mask, Name keys) {
  const std::int64_t rank = writer.rank_of(mask).value_or(0);
  if (rank < 1 || rank > 3) fail_unsupported("its mask must be declared with 1 to 3 axes");
  const Name seen =
      rank == 1 ? keys_within(writer, mask, keys) : writer.cast(mask, DataType::boolean);
  const Name hidden = writer.real(real_or(node, "mask_filter_value", -10000), keys);
  const Name added = writer.add("Where", {seen, writer.real(0, keys), hidden});
  return rank == 3 ? writer.unsqueeze(added, {1}) : writer.unsqueeze(added, {1, 2});
}

/// Queries, keys and values are [batch, length, heads * width].
Names attend(NodeWriter& writer, const NodeMessage& node, Names operands, Name mask, Name bias) {
  if (integer_or(node, "do_rotary", 0) != 0) fail_unsupported("'do_rotary' is not supported");
  operands.push_back(
      mask.empty() ? bias : writer.plus(mask_of_scores(writer, node, mask, operands[1]), bias));
  const std::int64_t heads = required_attribute(node, "num_heads").integer;
  AttributeList attributes{integer_message("q_num_heads", heads),
                           integer_message("kv_num_heads", heads),
                           integer_message("is_causal", integer_or(node, "unidirectional", 0))};
  if (const float scale = real_or(node, "scale", 0); scale != 0) {
    attributes.push_back(real_message("scale", scale));
  }
  return {writer.add("Attention", std::move(operands), std::move(attributes))};
}

void expect_no_past(const NodeMessage& node, std::size_t index) {
  if (optional_name(node.inputs, index).empty()) return;
  fail_unsupported("a cache of past keys is not supported; use the model before optimisation");
}

Names in_three(NodeWriter& writer, const NodeMessage& node, Name packed) {
  if (packed.empty()) return Names(3);
  const AttributeMessage* const sizes = find_attribute(node, "qkv_hidden_sizes");
  return writer.add_with_outputs(3, "Split",
                                 {packed, sizes != nullptr ? writer.integers(sizes->integers) : ""},
                                 {integer_message("axis", -1)});
}

/// The weights are split, which costs nothing, rather than their product.
Names expand_attention(NodeWriter& writer, const NodeMessage& node) {
  expect_no_past(node, 4);
  Names operands = in_three(writer, node, required_input(node, 1));
  const Names biases = in_three(writer, node, optional_name(node.inputs, 2));
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Name product = writer.add("MatMul", {required_input(node, 0), operands[index]});
    operands[index] = writer.plus(product, biases[index]);
  }
  return attend(writer, node, operands, optional_name(node.inputs, 3),
                optional_name(node.inputs, 5));
}

Names expand_quantized_attention(NodeWriter& writer, const NodeMessage& node) {
  expect_no_past(node, 8);
  const Name product = multiply_quantized(
      writer, {required_input(node, 0), required_input(node, 3), optional_name(node.inputs, 6)},
      {required_input(node, 1), required_input(node, 4), optional_name(node.inputs, 7)});
  return attend(writer, node, in_three(writer, node, writer.plus(product, required_input(node, 2))),
                optional_name(node.inputs, 5), "");
}

Names expand_multi_head_attention(NodeWriter& writer, const NodeMessage& node) {
  expect_no_past(node, 6);
  if (optional_name(node.inputs, 2).empty() || writer.rank_of(node.inputs[1]).value_or(3) != 3) {
    fail_unsupported("queries, keys and values must be separate, with 3 axes each");
  }
  Names operands{required_input(node, 0), required_input(node, 1), required_input(node, 2)};
  if (const Name bias = optional_name(node.inputs, 3); !bias.empty()) {
    Name begin = writer.integers({0});
    for (Name& operand : operands) {
      const Name end = writer.add("Add", {begin, writer.size_of(operand, 2)});
      operand = writer.plus(operand, writer.slice(bias, std::exchange(begin, end), end, 0));
    }
  }
  return attend(writer, node, operands, optional_name(node.inputs, 4),
                optional_name(node.inputs, 5));
}

}  // namespace

void add_transformer_operators(Expansions& table) {
  table.insert({
      {{"", "SimplifiedLayerNormalization"}, expand_simplified_norm},
      {{microsoft, "Attention"}, expand_attention},
      {{microsoft, "EmbedLayerNormalization"}, expand_embeddings},
      {{microsoft, "MultiHeadAttention"}, expand_multi_head_attention},
      {{microsoft, "QAttention"}, expand_quantized_attention},
      {{microsoft, "QEmbedLayerNormalization"}, expand_embeddings},
      {{microsoft, "SkipLayerNormalization"}, expand_skip_norm},
      {{microsoft, "SkipSimplifiedLayerNormalization"}, expand_skip_norm},
  });
}

}  // namespace tachy::onnx
