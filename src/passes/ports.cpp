#include "passes/ports.hpp"

#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "graph/fixed_port.hpp"

namespace tachy::passes {
namespace {

/// "1x3x224x224", or with late sizes "[batch, 3, ?, ?]".
std::string format_axes(const GraphPort& port, const std::vector<PortAxis>& axes) {
  if (const auto type = fixed_type(port)) return format_shape(type->shape);
  std::string text;
  for (const PortAxis& axis : axes) {
    const std::string late = axis.symbol.empty() ? "?" : axis.symbol;
    text += (text.empty() ? "" : ", ") + (axis.size ? std::to_string(*axis.size) : late);
  }
  return fmt::format("[{}]", text);
}

/// The size of a symbol, and the input that gave it.
struct Binding {
  std::int64_t size;
  std::string_view input;
};
using Bindings = std::map<std::string_view, Binding>;

void check_shape(const GraphPort& port, const Shape& shape, Bindings& bindings) {
  byte_count({port.type, shape});
  if (!port.axes) return;
  const std::vector<PortAxis>& axes = *port.axes;
  if (!admits(axes, shape)) {
    fail_invalid("expected the shape {}, found {}", format_axes(port, axes), format_shape(shape));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis].size || axes[axis].symbol.empty()) continue;
    const Binding& bound =
        bindings.try_emplace(axes[axis].symbol, Binding{shape[axis], port.name}).first->second;
    if (bound.size != shape[axis]) {
      fail_invalid("expected the size '{}' to be {}, as in input '{}', found {} on axis {}",
                   axes[axis].symbol, bound.size, bound.input, shape[axis], axis);
    }
  }
}

void update_port(GraphPort& port, const std::optional<TensorType>& type) {
  if (!type || type == fixed_type(port)) return;
  port.type = type->type;
  port.axes = fixed_axes(type->shape);
}

}  // namespace

void bind_inputs(Graph& graph, std::span<const Shape> shapes) {
  if (shapes.size() != graph.inputs.size()) {
    fail_invalid("expected {} inputs, found {}", graph.inputs.size(), shapes.size());
  }
  Bindings bindings;
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const GraphPort& port = graph.inputs[index];
    with_context([&] { return fmt::format("input '{}'", port.name); },
                 [&] { check_shape(port, shapes[index], bindings); });
    graph.values[port.value].type = TensorType{port.type, shapes[index]};
  }
}

void update_ports(Graph& graph) {
  for (GraphPort& port : graph.inputs) update_port(port, graph.values[port.value].type);
  for (GraphPort& port : graph.outputs) update_port(port, graph.values[port.value].type);
}

}  // namespace tachy::passes
