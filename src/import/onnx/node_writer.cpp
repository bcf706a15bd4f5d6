#include "import/onnx/node_writer.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.hpp"
#include "import/onnx/translate.hpp"
#include "ops/elements.hpp"
#include "ops/onnx_types.hpp"

namespace tachy::onnx {
namespace {

void reserve_names(const GraphMessage& graph, UniqueNames& names) {
  for_each_definition(graph, [&](Name name) { names.reserve(name); });
  for (const NodeMessage& node : graph.nodes) {
    for (const AttributeMessage& attribute : node.attributes) {
      if (attribute.graph) reserve_names(*attribute.graph, names);
    }
  }
}

std::optional<TensorMessage> tensor_of_constant(const AttributeMessage& value) {
  using enum AttributeMessage::Type;
  const std::int64_t code = ops::onnx_number_of(DataType::int64);
  if (value.type == tensor) return value.tensor;
  if (value.type == integer) return TensorMessage{.type_code = code, .integers = {value.integer}};
  if (value.type != integers) return std::nullopt;
  return TensorMessage{
      .dims = {std::ssize(value.integers)}, .type_code = code, .integers = value.integers};
}

}  // namespace

AttributeMessage integer_message(Name name, std::int64_t value) {
  return {.name = name, .type = AttributeMessage::Type::integer, .integer = value};
}

AttributeMessage integers_message(Name name, std::vector<std::int64_t> values) {
  return {.name = name, .type = AttributeMessage::Type::integers, .integers = std::move(values)};
}

AttributeMessage real_message(Name name, float value) {
  return {.name = name, .type = AttributeMessage::Type::real, .real = value};
}

AttributeMessage text_message(Name name, std::string_view value) {
  return {.name = name, .type = AttributeMessage::Type::text, .text = value};
}

const AttributeMessage* find_attribute(const NodeMessage& node, Name name) {
  const auto found = std::ranges::find(node.attributes, name, &AttributeMessage::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

const AttributeMessage& required_attribute(const NodeMessage& node, Name name) {
  const AttributeMessage* const found = find_attribute(node, name);
  if (found == nullptr) fail_invalid("attribute '{}' is missing", name);
  return *found;
}

std::int64_t integer_or(const NodeMessage& node, Name name, std::int64_t fallback) {
  const AttributeMessage* const found = find_attribute(node, name);
  if (found == nullptr) return fallback;
  if (found->type != AttributeMessage::Type::integer)
    fail_invalid("attribute '{}': expected an integer", name);
  return found->integer;
}

float real_or(const NodeMessage& node, Name name, float fallback) {
  const AttributeMessage* const found = find_attribute(node, name);
  if (found == nullptr) return fallback;
  if (found->type != AttributeMessage::Type::real)
    fail_invalid("attribute '{}': expected a float", name);
  return found->real;
}

AttributeList attributes_without(const NodeMessage& node, const Names& names) {
  AttributeList kept = node.attributes;
  std::erase_if(kept, [&](const auto& each) { return std::ranges::count(names, each.name) != 0; });
  return kept;
}

Name optional_name(const Names& names, std::size_t index) {
  return index < names.size() ? names[index] : Name();
}

Name required_input(const NodeMessage& node, std::size_t index) {
  const Name name = optional_name(node.inputs, index);
  if (name.empty()) fail_invalid("input {} is missing", index);
  return name;
}

void NodeWriter::rewrite(ModelMessage& model, TensorReader& tensors, const Rule& rule) {
  Shared shared{model, tensors, rule};
  reserve_names(model.graph, shared.names);
  NodeWriter(shared, model.graph, nullptr, false).rewrite_graph();
}

NodeWriter::NodeWriter(Shared& shared, GraphMessage& graph, const NodeWriter* outer,
                       bool is_in_loop)
    : shared_(shared), graph_(graph), outer_(outer), is_in_loop_(is_in_loop) {
  for (const ValueInfoMessage& output : graph.outputs) outputs_.insert(output.name);
  for (const auto* infos : {&graph.inputs, &graph.value_infos}) {
    for (const ValueInfoMessage& info : *infos) {
      if (info.shape) ranks_[info.name] = std::ssize(*info.shape);
    }
  }
  for (const TensorMessage& tensor : graph.initializers) stored_[tensor.name] = &tensor;
}

void NodeWriter::rewrite_graph() {
  for (NodeMessage& node : std::exchange(graph_.nodes, {})) rewrite_node(std::move(node));
  std::ranges::move(made_, std::back_inserter(graph_.initializers));
}

void NodeWriter::rewrite_node(NodeMessage node) {
  node_ = &node;
  written_.clear();
  bool is_replaced = false;
  try {
    is_replaced = node.refusal.empty() && shared_.rule(*this, node);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) {
      throw Error(error.kind(),
                  fmt::format("node '{}' ({}): {}", label_of(node), node.op, error.what()));
    }
    node.refusal = error.what();
  }
  node_ = nullptr;
  if (!is_replaced) {
    append(std::move(node));
    return;
  }
  for (NodeMessage& part : written_) append(std::move(part));
}

void NodeWriter::append(NodeMessage node) {
  for (AttributeMessage& attribute : node.attributes) {
    if (!attribute.graph) continue;
    const auto inner = std::make_shared<GraphMessage>(*attribute.graph);
    NodeWriter(shared_, *inner, this, is_in_loop_ || node.op != "If").rewrite_graph();
    attribute.graph = inner;
  }
  if (node.outputs.size() == 1 && is_default_domain(node.domain)) note_facts(node);
  graph_.nodes.push_back(std::move(node));
}

void NodeWriter::note_facts(const NodeMessage& node) {
  const Name output = node.outputs.front();
  if (node.op == "Constant" && node.attributes.size() == 1) {
    if (auto tensor = tensor_of_constant(node.attributes.front()))
      stored_[output] = &constants_.emplace_back(std::move(*tensor));
    return;
  }
  const Name input = optional_name(node.inputs, 0);
  const TensorMessage* const tensor = node.op == "Identity" ? stored(input) : nullptr;
  if (tensor != nullptr) stored_[output] = tensor;
  if (node.op != "Cast" && node.op != "Identity" && node.op != "ReduceSum") return;
  const std::optional<std::int64_t> rank = rank_of(input);
  if (!rank) return;
  if (node.op != "ReduceSum" || integer_or(node, "keepdims", 1) != 0) {
    ranks_.emplace(output, *rank);
  } else if (const AttributeMessage* const axes = find_attribute(node, "axes")) {
    ranks_.emplace(output, *rank - std::ssize(axes->integers));
  } else if (known_integer(optional_name(node.inputs, 1))) {
    ranks_.emplace(output, *rank - 1);
  }
}

std::int64_t NodeWriter::opset() const {
  return node_->opset.value_or(shared_.model.opset.value_or(newest_opset));
}

const TensorMessage* NodeWriter::stored(Name name) const {
  if (const auto found = stored_.find(name); found != stored_.end()) return found->second;
  return outer_ != nullptr ? outer_->stored(name) : nullptr;
}

Tensor NodeWriter::read(Name name) const {
  const TensorMessage* const tensor = stored(name);
  if (tensor == nullptr) fail_unsupported("its input '{}' must be stored in the model", name);
  return shared_.tensors.read_widened(*tensor);
}

std::optional<std::int64_t> NodeWriter::known_integer(Name name) const {
  if (stored(name) == nullptr) return std::nullopt;
  const Tensor tensor = read(name);
  if (tensor.size() != 1 || is_floating(tensor.type())) return std::nullopt;
  return ops::load_first<std::int64_t>(tensor);
}

std::optional<std::int64_t> NodeWriter::rank_of(Name name) const {
  if (const TensorMessage* const tensor = stored(name)) return std::ssize(tensor->dims);
  if (const auto found = ranks_.find(name); found != ranks_.end()) return found->second;
  return outer_ != nullptr ? outer_->rank_of(name) : std::nullopt;
}

std::int64_t NodeWriter::declared_type(Name name) const {
  for (const auto* infos : {&graph_.inputs, &graph_.value_infos}) {
    const auto found = std::ranges::find(*infos, name, &ValueInfoMessage::name);
    if (found != infos->end()) return found->type_code;
  }
  return 0;
}

Name NodeWriter::fresh_name(std::string_view role) {
  return shared_.model.texts.emplace_back(
      shared_.names.claim(fmt::format("{}/{}", label_of(*node_), role)));
}

Names NodeWriter::add_with_outputs(std::size_t count, std::string_view op, Names inputs,
                                   AttributeList attributes) {
  Names outputs(count);
  std::ranges::generate(outputs, [&] { return fresh_name(op); });
  written_.push_back({.name = outputs.front(),
                      .op = op,
                      .inputs = std::move(inputs),
                      .outputs = outputs,
                      .attributes = std::move(attributes),
                      .opset = newest_opset});
  return outputs;
}

Name NodeWriter::add(std::string_view op, Names inputs, AttributeList attributes) {
  return add_with_outputs(1, op, std::move(inputs), std::move(attributes)).front();
}

Name NodeWriter::add_main(std::string_view op, Names inputs, AttributeList attributes) {
  const Name output = add(op, std::move(inputs), std::move(attributes));
  last().name = shared_.model.texts.emplace_back(label_of(*node_));
  return output;
}

Names NodeWriter::add_graph(const GraphMessage& graph, const Names& inputs) {
  if (graph.inputs.size() != inputs.size()) {
    fail_invalid("expected a graph of {} inputs, found {}", inputs.size(), graph.inputs.size());
  }
  std::unordered_map<Name, Name> renamed{{"", ""}};
  for (std::size_t index = 0; index < inputs.size(); ++index)
    renamed.emplace(graph.inputs[index].name, inputs[index]);
  for_each_definition(graph, [&](Name name) { renamed.try_emplace(name, fresh_name(name)); });
  const auto rename = [&](Name& name) { name = renamed.try_emplace(name, name).first->second; };
  for (const TensorMessage& tensor : graph.initializers) rename(made_.emplace_back(tensor).name);
  for (const NodeMessage& node : graph.nodes) {
    if (is_control_flow(node)) fail_unsupported("its graphs cannot hold graphs of their own");
    NodeMessage& copy = written_.emplace_back(node);
    copy.opset = node.opset.value_or(opset());
    std::ranges::for_each(copy.inputs, rename);
    std::ranges::for_each(copy.outputs, rename);
  }
  Names outputs;
  for (const ValueInfoMessage& output : graph.outputs) rename(outputs.emplace_back(output.name));
  return outputs;
}

Name NodeWriter::constant(Tensor tensor) {
  made_.push_back({.name = fresh_name("weights"),
                   .dims = tensor.shape(),
                   .type_code = ops::onnx_number_of(tensor.type()),
                   .made = std::move(tensor)});
  return made_.back().name;
}

Name NodeWriter::integer(std::int64_t value) {
  return add("Constant", {}, {integer_message("value_int", value)});
}

Name NodeWriter::integers(std::vector<std::int64_t> values) {
  return add("Constant", {}, {integers_message("value_ints", std::move(values))});
}

Name NodeWriter::real(float value, Name like) {
  return add("CastLike", {add("Constant", {}, {real_message("value_float", value)}), like});
}

Name NodeWriter::cast(Name value, DataType type) {
  return add("Cast", {value}, {integer_message("to", ops::onnx_number_of(type))});
}

Name NodeWriter::slice(Name value, Name begin, Name end, std::int64_t axis) {
  return add("Slice", {value, begin, end, integers({axis})});
}

Name NodeWriter::unsqueeze(Name value, std::vector<std::int64_t> axes) {
  return add("Unsqueeze", {value, integers(std::move(axes))});
}

Name NodeWriter::concat(Names values, std::int64_t axis) {
  return add("Concat", std::move(values), {integer_message("axis", axis)});
}

Name NodeWriter::size_of(Name value, std::int64_t axis) {
  return add("Gather", {add("Shape", {value}), integers({axis})});
}

Name NodeWriter::permute(Name value, std::string equation) {
  const std::string_view text = shared_.model.texts.emplace_back(std::move(equation));
  return add("Einsum", {value}, {text_message("equation", text)});
}

Name NodeWriter::plus(Name value, Name addend) {
  return addend.empty() ? value : add("Add", {value, addend});
}

void NodeWriter::give(const Names& values) {
  for (std::size_t index = 0; index < node_->outputs.size(); ++index) {
    const Name output = node_->outputs[index];
    if (output.empty()) continue;
    Name value = optional_name(values, index);
    if (value.empty()) fail_unsupported("its output {} is not supported", index);
    const auto makes_it = [&](const NodeMessage& part) {
      return std::ranges::count(part.outputs, value) != 0;
    };
    if (std::ranges::none_of(written_, makes_it)) value = add("Identity", {value});
    for (NodeMessage& part : written_) {
      std::ranges::replace(part.inputs, value, output);
      std::ranges::replace(part.outputs, value, output);
    }
  }
}

}  // namespace tachy::onnx
