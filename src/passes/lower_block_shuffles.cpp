#include "passes/lower_block_shuffles.hpp"

#include "ops/block_shuffle.hpp"
#include "passes/expansion.hpp"

namespace tachy::passes {

bool lower_block_shuffles(Graph& graph) {
  return Expansion::sweep(
      graph, {"DepthToSpace", "SpaceToDepth"}, [&](Expansion& expansion, const Node& node) {
        const ops::Shuffle steps =
            node.op->as<ops::BlockShuffle>()->shuffle(graph.shape(node.inputs[0]));
        const ValueId split = expansion.reshape(node.inputs[0], steps.split);
        expansion.reshape(expansion.transpose(split, steps.permutation), steps.output);
      });
}

}  // namespace tachy::passes
