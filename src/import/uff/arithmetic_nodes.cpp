// Each means what the TensorFlow operation does that the converter writes it for.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "import/uff/node_call.hpp"

namespace tachy::uff {
namespace {

/// Our operator for the node's "func", which must be one of `names` but for its first letter's
/// case.
std::string operator_for(const UffNode& node, std::initializer_list<std::string_view> names) {
  std::string name(node["func"].text);
  if (!name.empty() && name.front() >= 'a')
    name.front() = static_cast<char>(name.front() - 'a' + 'A');
  if (std::ranges::count(names, name) == 0) {
    fail_unsupported("the function '{}' is not supported", node["func"].text);
  }
  return name;
}

Attributes window_attributes(const UffNode& node) {
  Attributes attributes{{"strides", node["strides"].integers},
                        {"dilations", node["dilation"].integers}};
  const std::string_view implicit = node["implicit_padding"].text;
  if (implicit == "same") {
    attributes["auto_pad"].emplace<std::string>("SAME_UPPER");
  } else if (implicit.empty() || implicit == "valid") {
    attributes["pads"] = on_both_sides(node["padding"].integers);
  } else {
    fail_unsupported("the padding '{}' is not supported", implicit);
  }
  return attributes;
}

ValueId with_first_axes_swapped(GraphWriter& writer, ValueId weights) {
  Integers order(writer.shape(weights).size());
  if (order.size() < 3) fail_invalid("expected weights of 3 axes or more, found {}", order.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[0], order[1]);
  return writer.transpose(weights, order);
}

Arranged translate_conv(const NodeCall& call) {
  GraphWriter& writer = call.writer;
  const Arranged input = call.canonical(0);
  ValueId weights = call.canonical(1).id;
  const std::int64_t groups = call.node.integer("number_groups", 1);
  // Depthwise weights come as multiplier x channels.
  Shape shape = writer.shape(weights);
  if (groups > 1 && shape.size() > 2 && shape[1] == groups && call.rank(0) > 2 &&
      writer.shape(input.id)[1] == groups) {
    shape[0] *= std::exchange(shape[1], 1);
    weights = writer.reshape(with_first_axes_swapped(writer, weights), shape);
  }
  Attributes attributes = window_attributes(call.node);
  attributes["group"] = groups;
  return {writer.add("Conv", {input.id, weights}, attributes), input.order};
}

Arranged translate_conv_transpose(const NodeCall& call) {
  GraphWriter& writer = call.writer;
  if (call.node.integer("number_groups", 1) != 1) fail_unsupported("groups are not supported");
  const Arranged input = call.canonical(0);
  const Integers sizes = call.integers(2);
  if (sizes.size() != call.rank(0))
    fail_invalid("expected an output shape of rank {}, found {}", call.rank(0), sizes.size());
  const Integers order = call.node.axis_order(0, sizes.size());
  Integers spatial;
  for (std::size_t axis = 2; axis < sizes.size(); ++axis)
    spatial.push_back(sizes[static_cast<std::size_t>(order[axis])]);
  Attributes attributes = window_attributes(call.node);
  attributes.erase("pads");  // The output's shape decides them.
  attributes["output_shape"] = spatial;
  const ValueId weights = with_first_axes_swapped(writer, call.canonical(1).id);
  return {writer.add("ConvTranspose", {input.id, weights}, attributes), input.order};
}

Arranged translate_fully_connected(const NodeCall& call) {
  // The weights stay as they lie, for a transposed copy would only cost time.
  const bool filters_first = call.node.axis_order(1, 2).front() == 0;
  return {call.writer.add("Gemm", {call.canonical(0).id, call.plain(1)},
                          {{"transB", std::int64_t{filters_first ? 1 : 0}}})};
}

Arranged translate_pool(const NodeCall& call) {
  GraphWriter& writer = call.writer;
  const bool is_max = operator_for(call.node, {"Max", "Avg"}) == "Max";
  Arranged input = call.canonical(0);
  Attributes attributes = window_attributes(call.node);
  attributes["kernel_shape"] = call.node["kernel"].integers;
  // Explicit padding is a Pad that the converter merged, so its zeros take part.
  attributes.erase("pads");
  Integers pads = call.node["padding"].integers;
  if (pads != Integers(pads.size())) {
    pads.insert(pads.begin(), 2, 0);
    input.id = writer.add("Pad", {input.id, writer.integers(on_both_sides(pads))});
  }
  return {writer.add(is_max ? "MaxPool" : "AveragePool", {input.id}, attributes), input.order};
}

Arranged translate_batch_norm(const NodeCall& call) {
  const Arranged input = call.canonical(0);
  return {call.writer.add("BatchNormalization",
                          {input.id, call.plain(1), call.plain(2), call.plain(3), call.plain(4)},
                          {{"epsilon", call.node.real("epsilon")}}),
          input.order};
}

/// The converter marks it as channels first and copies the radius, but TensorFlow's works on the
/// last axis, and does not divide alpha by the size.
Arranged translate_lrn(const NodeCall& call) {
  const Integers order{0, 3, 1, 2};
  const std::int64_t size =
      checked_add(checked_multiply(2, call.node.integer("window_size", 5)), 1);
  return {call.writer.add("LRN", {rearrange(call.writer, call.input(0), order)},
                          {{"size", size},
                           {"alpha", call.node.real("alpha") * static_cast<float>(size)},
                           {"beta", call.node.real("beta")},
                           {"bias", call.node.real("k")}}),
          order};
}

/// The converter writes 0 for TensorFlow's only choice, the last axis.
Arranged translate_softmax(const NodeCall& call) {
  const std::int64_t axis = call.node.integer("axis", 0);
  return {call.writer.add("Softmax", {call.input(0).id},
                          {{"axis", call.held_axis(axis == 0 ? -1 : axis)}}),
          call.input(0).order};
}

Arranged combine(const NodeCall& call, std::string_view op) {
  GraphWriter& writer = call.writer;
  const std::size_t rank = std::max(call.rank(0), call.rank(1));
  Integers order;
  for (const Arranged& input : call.inputs) {
    if (order.empty() && input.order.size() == rank) order = input.order;
  }
  const auto operand = [&](std::size_t index) {
    if (call.rank(index) == rank) return rearrange(writer, call.input(index), order);
    const ValueId plain = call.plain(index);
    Shape shape = writer.shape(plain);
    if (order.empty() || element_count(shape) == 1) return plain;
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return rearrange(writer, {writer.reshape(plain, shape)}, order);
  };
  return {writer.add(op, {operand(0), operand(1)}), order};
}

Arranged translate_binary(const NodeCall& call) {
  return combine(call, operator_for(call.node, {"Add", "Sub", "Mul", "Div", "Min", "Max", "Pow"}));
}

Arranged translate_unary(const NodeCall& call) {
  GraphWriter& writer = call.writer;
  const auto& [input, order] = call.input(0);
  const std::string op =
      operator_for(call.node, {"Relu",     "Relu6", "Tanh", "Sigmoid", "Elu",   "Selu",  "Softsign",
                               "Softplus", "Neg",   "Abs",  "Ceil",    "Floor", "Sqrt",  "Rsqrt",
                               "Square",   "Exp",   "Log",  "Sin",     "Cos",   "Tan",   "Sinh",
                               "Cosh",     "Asin",  "Acos", "Atan",    "Asinh", "Acosh", "Atanh"});
  if (op == "Relu6")
    return {writer.add("Clip", {input, writer.scalar(0), writer.scalar(6)}), order};
  if (op == "Rsqrt") return {writer.add("Reciprocal", {writer.add("Sqrt", {input})}), order};
  if (op == "Square") return {writer.add("Mul", {input, input}), order};
  return {writer.add(op, {input}), order};
}

Arranged translate_leaky_relu(const NodeCall& call) {
  return {call.writer.add("LeakyRelu", {call.input(0).id}, {{"alpha", call.node.real("alpha")}}),
          call.input(0).order};
}

Arranged translate_reduce(const NodeCall& call) {
  GraphWriter& writer = call.writer;
  const std::string op = operator_for(call.node, {"Sum", "Prod", "Min", "Max", "Mean"});
  Integers axes = call.node["axes"].integers;
  if (axes.empty()) return call.input(0);
  Integers held = axes;
  for (std::int64_t& axis : held) axis = call.held_axis(axis);
  std::ranges::sort(held);
  const bool is_pool = op == "Mean" && call.rank(0) == 4 && held == Integers{2, 3};
  Arranged reduced{is_pool ? writer.add("GlobalAveragePool", {call.input(0).id})
                           : writer.add("Reduce" + op, {call.input(0).id, writer.integers(held)}),
                   call.input(0).order};
  if (call.node.integer("keepdims", 0) != 0) return reduced;
  return {writer.add("Squeeze", {rearrange(writer, reduced), writer.integers(axes)})};
}

Arranged translate_extreme(const NodeCall& call) {
  return {call.writer.add(call.node.operation, {call.plain(0)},
                          {{"axis", call.node.integer("axis", 0)}, {"keepdims", std::int64_t{0}}})};
}

constexpr auto arithmetic_rules = std::to_array<NodeRule>({
    {"Conv", translate_conv},
    {"ConvTranspose", translate_conv_transpose},
    {"FullyConnected", translate_fully_connected},
    {"Pool", translate_pool},
    {"BatchNorm", translate_batch_norm},
    {"LRN", translate_lrn},
    {"Softmax", translate_softmax},
    {"Binary", translate_binary},
    {"_AddV2", [](const NodeCall& call) { return combine(call, "Add"); }},
    {"Unary", translate_unary},
    {"Activation", translate_unary},
    {"LeakyRelu", translate_leaky_relu},
    {"Reduce", translate_reduce},
    {"ArgMax", translate_extreme},
    {"ArgMin", translate_extreme},
});

}  // namespace

std::span<const NodeRule> arithmetic_nodes() { return arithmetic_rules; }

}  // namespace tachy::uff
