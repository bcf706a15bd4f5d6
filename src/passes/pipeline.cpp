#include "passes/pipeline.hpp"

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "passes/find_grids.hpp"
#include "passes/fold_channel_maps.hpp"
#include "passes/fold_constants.hpp"
#include "passes/fold_padding.hpp"
#include "passes/fuse_epilogues.hpp"
#include "passes/lower_attention.hpp"
#include "passes/lower_batch_norm.hpp"
#include "passes/lower_block_shuffles.hpp"
#include "passes/lower_einsum.hpp"
#include "passes/lower_padding.hpp"
#include "passes/lower_products.hpp"
#include "passes/lower_tiles.hpp"
#include "passes/ports.hpp"
#include "passes/recognize_activations.hpp"
#include "passes/recognize_group_norm.hpp"
#include "passes/recognize_guarded_softmax.hpp"
#include "passes/recognize_layer_norm.hpp"
#include "passes/recognize_softmax.hpp"
#include "passes/remove_dead_code.hpp"
#include "passes/remove_identities.hpp"
#include "passes/settle_macs.hpp"
#include "passes/sink_scales.hpp"
#include "passes/subgraphs.hpp"
#include "passes/widen_short_floats.hpp"

namespace tachy::passes {
namespace {

void lower_to_simpler_layers(Graph& graph) {
  bool changed = false;
  for (const auto lower : {lower_attention, lower_block_shuffles, lower_einsum, lower_padding,
                           lower_products, lower_tiles}) {
    changed |= lower(graph);
  }
  if (changed) fold_constants(graph);
}

void simplify(Graph& graph) {
  // Before folding, since the one node is more accurate than its parts.
  recognize_softmax(graph);
  fold_constants(graph);
  move_captured_constants(graph);
  settle_macs(graph);
  remove_dead_code(graph);
  remove_identities(graph);
  update_ports(graph);
  recognize_activations(graph);
  recognize_layer_norm(graph);
  recognize_group_norm(graph);
  recognize_guarded_softmax(graph);
  fold_padding(graph);
  lower_to_simpler_layers(graph);
}

void fuse(Graph& graph) {
  lower_batch_norm(graph);
  sink_scales(graph);
  fuse_epilogues(graph);
  remove_dead_code(graph);
  find_grids(graph);
}

void specialize_bound(Graph& graph) {
  const FloatMode mode(FloatMode::Denormals::keep);
  simplify(graph);
  fuse(graph);
  for (const Layer& layer : graph.layers) {
    if (!layer.epilogue().empty() && graph.values[layer.outputs().front()].type) {
      check_epilogue_shapes(graph, layer);
    }
  }
}

void optimize_widened(Graph& graph) {
  simplify(graph);
  // Only here: a session that scaled weights could not share them with the others.
  fold_channel_maps(graph);
  fuse(graph);
  rewrite_subgraphs(graph, optimize_widened);
}

}  // namespace

void optimize(Graph& graph) {
  const FloatMode mode(FloatMode::Denormals::keep);
  widen_short_floats(graph);
  optimize_widened(graph);
}

Graph specialize(const Graph& graph, std::span<const Shape> input_shapes) {
  Graph bound = graph;
  bind_inputs(bound, input_shapes);
  specialize_bound(bound);
  return bound;
}

Graph specialize_subgraph(const Graph& graph, std::span<const TensorType> input_types) {
  TACHY_ASSERT(input_types.size() == graph.inputs.size());
  Graph bound = graph;
  for (std::size_t index = 0; index < input_types.size(); ++index) {
    bound.values[bound.inputs[index].value].type = input_types[index];
  }
  specialize_bound(bound);
  return bound;
}

}  // namespace tachy::passes
