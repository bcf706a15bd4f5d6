#include "passes/lower_batch_norm.hpp"

#include <optional>

#include "ops/registry.hpp"
#include "passes/linear.hpp"
#include "passes/rewriter.hpp"

namespace tachy::passes {
namespace {

void lower(Rewriter& rewriter, Plain norm) {
  const ValueId result = norm.output();
  const std::optional<TensorType> type = rewriter.graph().values[result].type;
  if (!type || type->type != DataType::float32 || type->shape.size() < 2) return;
  const std::size_t rank = type->shape.size();
  const ChannelAxis axis{type->shape[1], rank - 2, rank};
  const auto maps = channel_maps(rewriter.graph(), *norm.node, norm.input(0), axis);
  if (!maps) return;

  Shape shape(rank - 1, 1);
  shape.front() = axis.channels;
  const ValueId scale =
      rewriter.values().constant(result, "scale", tensor_of(*maps, &Linear::scale, shape));
  const ValueId bias =
      rewriter.values().constant(result, "bias", tensor_of(*maps, &Linear::offset, shape));
  const ValueId scaled = rewriter.values().add(result, "scaled", type);
  rewriter.replace({norm}, {{ops::make("Mul"), {norm.input(0), scale}, {scaled}},
                            {ops::make("Add"), {scaled, bias}, {result}}});
}

}  // namespace

void lower_batch_norm(Graph& graph) {
  Rewriter::sweep(graph, [](Rewriter& rewriter, Plain layer) {
    if (layer.is("BatchNormalization")) lower(rewriter, layer);
  });
}

}  // namespace tachy::passes
