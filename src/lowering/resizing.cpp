#include "lowering/resizing.hpp"

#include "lowering/stage_spec.hpp"

namespace tachy {

std::optional<Resizing> Resizing::of(const Graph& graph, const Node& node) {
  const auto* resize = node.op->as<ops::Resize>();
  if (resize == nullptr || !is_float32(graph, node.inputs[0])) return std::nullopt;
  Shape shape = graph.shape(node.inputs[0]);
  const std::size_t rank = shape.size();
  if (rank < 3 || rank > 5) return std::nullopt;
  const auto operands = graph.operands(node);
  auto found = operands ? resize->sampling(*operands) : std::nullopt;
  if (!found || !(*found)[0].unchanged || !(*found)[1].unchanged) return std::nullopt;
  std::vector<ops::ResizeAxis>& axes = *found;
  axes.insert(axes.begin() + 2, 5 - rank, {.output = 1, .sources = {0}, .weights = {1}});
  shape.insert(shape.begin() + 2, 5 - rank, 1);
  Resizing resizing{shape, {axes[2], axes[3], axes[4]}};
  for (const ops::ResizeAxis& axis : resizing.axes) {
    resizing.taps *= axis.taps;
    if (!axis.extrapolated.empty() || resizing.taps > most_blended_pixels) return std::nullopt;
  }
  return resizing;
}

}  // namespace tachy
