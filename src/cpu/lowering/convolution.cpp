#include "cpu/lowering/convolution.hpp"

#include "cpu/lowering/codes.hpp"
#include "ops/conv.hpp"

namespace tachy::cpu {
namespace {

std::optional<Convolution> convolution_at(const Site& site, bool coded) {
  const Graph& graph = site.graph;
  const Node& node = site.layer().main();
  const auto* conv = node.op->as<ops::Conv>();
  if (conv == nullptr || !is_float32(graph, node.inputs[0]) ||
      !graph.values[node.inputs[1]].constant) {
    return std::nullopt;
  }
  if (computes_on_codes(graph, node, conv->narrow) != coded) return std::nullopt;
  return Convolution::of(graph, node, *conv);
}

}  // namespace

Convolution Convolution::of(const Graph& graph, const Node& node, const ops::Conv& conv) {
  const Shape& input = graph.shape(node.inputs[0]);
  const Shape& weights = graph.shape(node.inputs[1]);
  const ops::Window window = conv.window(input, weights);
  const auto [z, y, x] = ops::as_volume(window);
  return Convolution{
      node.inputs[0], input.size(), input[0], z, y, x, filters_of(graph, node, conv)};
}

std::optional<Convolution> Convolution::of(const Site& site) { return convolution_at(site, false); }

std::optional<Convolution> Convolution::coded(const Site& site) {
  return convolution_at(site, true);
}

bool Convolution::is_pointwise() const {
  return std::ranges::all_of(std::array{z, y, x}, [](const ops::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
  });
}

std::int64_t Convolution::fresh_floats() const {
  std::int64_t floats = input_channels();
  for (const ops::WindowAxis& axis : {z, y, x}) floats *= std::min(axis.kernel, axis.stride);
  return floats;
}

}  // namespace tachy::cpu
