#include "import/onnx/graph_assembler.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "graph/fixed_port.hpp"
#include "graph/infer.hpp"
#include "import/onnx/rewrites.hpp"
#include "import/onnx/translate.hpp"

namespace tachy::onnx {

GraphAssembler::GraphAssembler(const GraphMessage& source, std::int64_t opset,
                               const ImportOptions& options, TensorReader& tensors,
                               ImportedModel& model)
    : source_(source),
      opset_(opset),
      allow_unsupported_(options.allow_unsupported),
      tensors_(tensors),
      model_(model),
      declarations_(source, options.shapes, model.notes) {
  model.size_hint = declarations_.size_hint();
  for (const TensorMessage& tensor : source.initializers) {
    initializers_.emplace(tensor.name, &tensor);
    value_names_.reserve(tensor.name);
  }
  for (const GraphPort& port : declarations_.inputs()) {
    ids_.emplace(port.name, add_input(port));
    value_names_.reserve(port.name);
  }
  for (const NodeMessage& node : source.nodes) {
    read_.insert(node.inputs.begin(), node.inputs.end());
    for (const std::string_view name : node.outputs) value_names_.reserve(name);
  }
  for (const ValueInfoMessage& output : source.outputs) read_.insert(output.name);
  read_.erase("");
}

void GraphAssembler::add_node(const NodeMessage& node) {
  const Source source{node_names_.claim(label_of(node)), std::string(node.op)};
  try {
    if (is_constant(node)) {
      Tensor tensor = read_constant(node, tensors_);
      if (read_.contains(node.outputs[0])) {
        ids_.emplace(node.outputs[0],
                     add_constant(std::string(node.outputs[0]), std::move(tensor)));
      }
      return;
    }
    const TranslatedNode translated = translate_node(node);
    const auto lost = std::ranges::find_if(
        node.inputs, [&](std::string_view name) { return lost_.contains(name); });
    if (lost == node.inputs.end()) {
      add_layer(node, source, translated);
    } else {
      const std::string cause = lost_.at(*lost);
      leave_out(node, {source.name, source.op, fmt::format("it depends on node '{}'", cause)},
                cause);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) {
      throw Error(error.kind(),
                  fmt::format("node '{}' ({}): {}", source.name, source.op, error.what()));
    }
    unsupported_.push_back({source.name, source.op, error.what()});
    leave_out(node, unsupported_.back(), source.name);
  }
}

void GraphAssembler::add_outputs() {
  std::unordered_set<std::string_view> added;
  for (const ValueInfoMessage& output : source_.outputs) {
    if (lost_.contains(output.name) || !added.insert(output.name).second) continue;
    with_context([&] { return fmt::format("output '{}'", output.name); },
                 [&] { add_output(output.name); });
  }
  // Without a port, all that leads to a node that was left out would count as dead code.
  for (const std::string_view name : cut_) {
    if (!added.insert(name).second) continue;
    add_output(name);
    model_.placeholders.outputs.emplace(name);
  }
}

ValueId GraphAssembler::add_value(Value value) {
  model_.graph.values.push_back(std::move(value));
  return static_cast<ValueId>(model_.graph.values.size() - 1);
}

ValueId GraphAssembler::add_input(GraphPort port) {
  port.value = add_value({port.name, fixed_type(port)});
  return model_.graph.inputs.emplace_back(std::move(port)).value;
}

ValueId GraphAssembler::add_constant(std::string name, Tensor tensor) {
  return add_value({std::move(name), type_of(tensor), std::move(tensor)});
}

/// An initializer is read when it is first needed, so that an unused one costs and breaks nothing.
ValueId GraphAssembler::value_named(std::string_view name) {
  if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
  const auto initializer = initializers_.find(name);
  TACHY_ASSERT(initializer != initializers_.end());
  Tensor tensor = with_context([&] { return fmt::format("initializer '{}'", name); },
                               [&] { return tensors_.read(*initializer->second); });
  return ids_[name] = add_constant(std::string(name), std::move(tensor));
}

std::size_t GraphAssembler::needed_outputs(const NodeMessage& node) const {
  std::size_t count = node.outputs.size();
  while (count > 0 && !read_.contains(node.outputs[count - 1])) --count;
  return count;
}

TranslatedNode GraphAssembler::translate_node(const NodeMessage& node) const {
  if (!node.refusal.empty()) fail_unsupported("{}", node.refusal);
  const std::int64_t opset = node.opset.value_or(opset_);
  if (!is_control_flow(node)) return translate(node, opset, needed_outputs(node), tensors_);
  return translate_control_flow(
      node, opset, tensors_, [&](const GraphMessage& source) { return assemble_subgraph(source); });
}

Graph GraphAssembler::assemble_subgraph(const GraphMessage& source) const {
  if (source.has_sparse_initializers) fail_unsupported("sparse initializers are not supported");
  ImportedModel inner;
  GraphAssembler assembler(source, opset_, {}, tensors_, inner);
  for (const NodeMessage* node : sort_nodes(source)) assembler.add_node(*node);
  std::string reasons;
  for (const auto& [name, op, reason] : assembler.unsupported()) {
    reasons += fmt::format("{}node '{}' ({}): {}", reasons.empty() ? "" : "; ", name, op, reason);
  }
  if (!reasons.empty()) fail_unsupported("{}", reasons);
  assembler.add_outputs();
  return std::move(inner.graph);
}

void GraphAssembler::add_layer(const NodeMessage& node, Source source,
                               const TranslatedNode& translated) {
  const auto derived_name = [&](std::string_view role) {
    return value_names_.claim(fmt::format("{}/{}", source.name, role));
  };
  Node added{translated.op};
  for (const TranslatedInput& input : translated.inputs) {
    if (input.constant) {
      added.inputs.push_back(add_constant(derived_name(input.name), input.constant));
    } else {
      added.inputs.push_back(input.name.empty() ? no_value : value_named(input.name));
    }
  }
  const auto outputs = std::span(node.outputs).first(translated.output_count);
  for (const std::string_view name : outputs) {
    added.outputs.push_back(add_value({name.empty() ? derived_name("unused") : std::string(name)}));
  }
  if (added.op->kind() != OperatorKind::multiply_accumulate) source.macs = 0;
  with_hint([&] { return model_.size_hint; }, [&] { infer_node_types(model_.graph, added); });
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (!outputs[index].empty()) ids_.emplace(outputs[index], added.outputs[index]);
  }
  model_.graph.layers.push_back({{std::move(added)}, {std::move(source)}});
}

void GraphAssembler::leave_out(const NodeMessage& node, LeftOutNode entry,
                               const std::string& cause) {
  model_.left_out.push_back(std::move(entry));
  for (const std::string_view name : node.inputs) {
    const auto id = ids_.find(name);
    if (id != ids_.end() && !model_.graph.values[id->second].constant) cut_.push_back(name);
  }
  for (const std::string_view name : node.outputs) {
    if (!read_.contains(name)) continue;
    // Integers may be a shape, whose elements no placeholder input can supply.
    const std::optional<GraphPort> declared =
        allow_unsupported_ ? declarations_.find(name) : std::nullopt;
    if (declared && declared->type != DataType::int64 && fixed_type(*declared)) {
      ids_.emplace(name, add_input(*declared));
      model_.placeholders.inputs.emplace(name);
    } else {
      lost_.emplace(name, cause);
    }
  }
}

void GraphAssembler::add_output(std::string_view name) {
  const ValueId id = value_named(name);
  const std::optional<GraphPort> declared = declarations_.find(name);
  const std::optional<TensorType>& type = model_.graph.values[id].type;
  // A port that is neither declared nor inferred reads float32 until the passes know better.
  GraphPort port = declared.value_or(GraphPort{.name = std::string(name)});
  port.value = id;
  if (type) {
    if (declared && declared->type != type->type) {
      fail_invalid("it is declared as {}, but computed as {}", name_of(declared->type),
                   name_of(type->type));
    }
    if (port.axes && !admits(*port.axes, type->shape)) {
      model_.notes.push_back(
          fmt::format("output '{}' has the shape {}, not the one that the model declares", name,
                      format_shape(type->shape)));
    }
    port.type = type->type;
    port.axes = fixed_axes(type->shape);
  }
  model_.graph.outputs.push_back(std::move(port));
}

}  // namespace tachy::onnx
