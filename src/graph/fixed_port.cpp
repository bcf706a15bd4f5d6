#include "graph/fixed_port.hpp"

#include "graph/limits.hpp"

namespace tachy {

std::optional<TensorType> fixed_type(const GraphPort& port) {
  if (!port.axes) return std::nullopt;
  TensorType type{port.type};
  for (const PortAxis& axis : *port.axes) {
    if (!axis.size) return std::nullopt;
    type.shape.push_back(*axis.size);
  }
  check_tensor_size(type.shape);
  return type;
}

std::optional<std::vector<Shape>> fixed_shapes(std::span<const GraphPort> ports) {
  std::vector<Shape> shapes;
  for (const GraphPort& port : ports) {
    const std::optional<TensorType> type = fixed_type(port);
    if (!type) return std::nullopt;
    shapes.push_back(type->shape);
  }
  return shapes;
}

std::vector<PortAxis> fixed_axes(const Shape& shape) {
  std::vector<PortAxis> axes;
  for (const std::int64_t size : shape) axes.push_back({.size = size});
  return axes;
}

bool admits(const std::vector<PortAxis>& axes, const Shape& shape) {
  if (axes.size() != shape.size()) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis].size.value_or(shape[axis]) != shape[axis]) return false;
  }
  return true;
}

bool has_colours_last(const std::vector<PortAxis>& axes) {
  const auto has_colours = [&](std::size_t axis) {
    return axes[axis].size == 1 || axes[axis].size == 3;
  };
  return axes.size() == 4 && has_colours(3) && !has_colours(1);
}

}  // namespace tachy
