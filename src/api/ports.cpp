#include "api/ports.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "passes/fixed_inputs.hpp"

namespace tachy {
namespace {

using SymbolSizes = std::map<std::string, std::int64_t>;

/// Finds each of many ports in constant time. Names that come in the ports' order need no index.
class PortFinder {
 public:
  PortFinder(std::span<const Port> ports, std::string_view role) : ports_(ports), role_(role) {}

  std::size_t find(std::string_view name) {
    if (next_ < ports_.size() && ports_[next_].name == name) return next_++;
    if (positions_.empty()) {
      for (const Port& port : ports_) positions_.emplace(port.name, &port - ports_.data());
    }
    const auto found = positions_.find(name);
    next_ = found == positions_.end() ? find_port(ports_, name, role_) : found->second;
    return next_++;
  }

 private:
  std::span<const Port> ports_;
  std::string_view role_;
  std::size_t next_ = 0;
  std::unordered_map<std::string_view, std::size_t> positions_;
};

std::string format_axes(const Port& port) {
  if (!port.axes) return "of any rank";
  if (port.axes->empty()) return "scalar";
  const bool spaced = std::ranges::any_of(*port.axes, [](const Axis& axis) { return !axis.size; });
  std::string text;
  for (const Axis& axis : *port.axes) {
    if (!text.empty()) text += spaced ? " x " : "x";
    if (axis.size) {
      text += std::to_string(*axis.size);
    } else {
      text += axis.symbol.empty() ? "?" : axis.symbol;
    }
  }
  return text;
}

void learn_symbols(const Port& port, const Shape& shape, SymbolSizes& sizes) {
  if (!port.axes || port.axes->size() != shape.size()) return;
  for (std::size_t index = 0; index < shape.size(); ++index) {
    const std::string& symbol = (*port.axes)[index].symbol;
    if (!symbol.empty()) sizes.emplace(symbol, shape[index]);
  }
}

std::optional<Shape> implied_shape(const Port& port, const SymbolSizes& sizes) {
  if (!port.axes) return std::nullopt;
  Shape shape;
  for (const Axis& axis : *port.axes) {
    if (!axis.size && !sizes.contains(axis.symbol)) return std::nullopt;
    shape.push_back(axis.size ? *axis.size : sizes.at(axis.symbol));
  }
  return shape;
}

bool overrides_a_size(const Port& port, const Shape& shape) {
  if (!port.axes || port.axes->size() != shape.size()) return false;
  return !std::ranges::equal(*port.axes, shape, [](const Axis& axis, std::int64_t size) {
    return axis.size.value_or(size) == size;
  });
}

}  // namespace

std::vector<Port> public_ports(std::span<const GraphPort> ports) {
  std::vector<Port> all;
  for (const GraphPort& port : ports) {
    all.push_back({.name = port.name, .type = port.type});
    // A copy, so that no caller can write into the engine's own.
    if (port.fixed_value) all.back().fixed_value = port.fixed_value.clone();
    if (!port.axes) continue;
    std::vector<Axis>& axes = all.back().axes.emplace();
    for (const PortAxis& axis : *port.axes) axes.push_back({axis.size, axis.symbol});
  }
  return all;
}

std::string describe(const Port& port) {
  const std::string fixed =
      port.fixed_value ? ", fixed at " + passes::format_elements(port.fixed_value) : "";
  return printable(
      fmt::format("'{}' ({} {}{})", port.name, name_of(port.type), format_axes(port), fixed));
}

std::size_t find_port(std::span<const Port> ports, std::string_view name, std::string_view role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return static_cast<std::size_t>(found - ports.begin());
  std::string known;
  for (const Port& port : ports) known += (known.empty() ? "" : ", ") + describe(port);
  fail_invalid("there is no {} '{}'; the model has {}", role, name, known.empty() ? "none" : known);
}

std::vector<Tensor> in_port_order(std::span<const Port> ports, const NamedTensors& tensors,
                                  std::string_view role) {
  std::vector<Tensor> ordered(ports.size());
  for (PortFinder finder(ports, role); const auto& [name, tensor] : tensors) {
    const std::size_t index = finder.find(name);
    if (ordered[index]) fail_invalid("{} '{}' is given twice", role, name);
    if (!tensor) fail_invalid("{} '{}': the tensor handle is empty", role, name);
    if (tensor.type() != ports[index].type) {
      const bool may_be_picture = role == "input" && tensor.type() == DataType::uint8;
      fail_invalid(
          "{0} '{1}': expected {2}, found {3}; {4}convert it, in NumPy with astype(\"{2}\")", role,
          name, name_of(ports[index].type), name_of(tensor.type()),
          may_be_picture ? "a picture needs the session's preprocess first. If it is no picture, "
                         : "");
    }
    ordered[index] = tensor;
  }
  return ordered;
}

std::vector<std::optional<Shape>> bind_shapes(std::span<const Port> inputs,
                                              const NamedShapes& given) {
  std::vector<std::optional<Shape>> shapes(inputs.size());
  SymbolSizes sizes;
  for (PortFinder finder(inputs, "input"); const auto& [name, shape] : given) {
    const std::size_t index = finder.find(name);
    shapes[index] = shape;
    learn_symbols(inputs[index], shape, sizes);
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (!shapes[index]) shapes[index] = implied_shape(inputs[index], sizes);
  }
  return shapes;
}

std::string shape_hint(std::span<const Port> inputs, std::span<const Shape> shapes) {
  std::string dynamic;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = inputs[index];
    const std::string given = fmt::format("{}={}", port.name, format_shape(shapes[index]));
    if (overrides_a_size(port, shapes[index])) {
      return fmt::format(
          "an engine's fixed sizes cannot change; to use {}, rebuild it from the model with that "
          "shape",
          given);
    }
    if (!implied_shape(port, {})) dynamic += (dynamic.empty() ? "" : ", ") + given;
  }
  return dynamic.empty() ? "" : "the input shapes were " + dynamic;
}

}  // namespace tachy
