#include "passes/pipeline.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "passes/fold_channel_maps.hpp"
#include "passes/fold_constants.hpp"
#include "passes/fold_padding.hpp"
#include "passes/fuse_epilogues.hpp"
#include "passes/lower_batch_norm.hpp"
#include "passes/ports.hpp"
#include "passes/recognize_activations.hpp"
#include "passes/recognize_layer_norm.hpp"
#include "passes/remove_dead_code.hpp"
#include "passes/remove_identities.hpp"
#include "passes/settle_macs.hpp"
#include "passes/sink_scales.hpp"

namespace tachy::passes {
namespace {

void simplify(Graph& graph) {
  fold_constants(graph);
  settle_macs(graph);
  remove_dead_code(graph);
  remove_identities(graph);
  update_ports(graph);
  recognize_activations(graph);
  recognize_layer_norm(graph);
  fold_padding(graph);
}

void fuse(Graph& graph) {
  lower_batch_norm(graph);
  sink_scales(graph);
  fuse_epilogues(graph);
  remove_dead_code(graph);
}

void check_ready_to_plan(const Graph& graph) {
  const auto has_type = [&](ValueId id) { return id == no_value || graph.values[id].type; };
  for (const Layer& layer : graph.layers) {
    if (!std::ranges::all_of(layer.outputs(), has_type)) {
      fail_unsupported("{}: the shape of its result depends on values that only a run computes",
                       describe(layer));
    }
    check_epilogue_shapes(graph, layer);
  }
}

}  // namespace

void optimize(Graph& graph) {
  const FloatMode mode(FloatMode::Denormals::keep);
  simplify(graph);
  // Only here: a session that scaled weights could not share them with the others.
  fold_channel_maps(graph);
  fuse(graph);
}

Graph specialize(const Graph& graph, std::span<const Shape> input_shapes) {
  const FloatMode mode(FloatMode::Denormals::keep);
  Graph bound = graph;
  bind_inputs(bound, input_shapes);
  simplify(bound);
  fuse(bound);
  check_ready_to_plan(bound);
  return bound;
}

}  // namespace tachy::passes
