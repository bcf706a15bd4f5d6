#include "passes/lower_tiles.hpp"

#include "passes/expansion.hpp"

namespace tachy::passes {

bool lower_tiles(Graph& graph) {
  return Expansion::sweep(graph, {"Tile"}, [&](Expansion& expansion, const Node& node) {
    const Shape& input = graph.shape(node.inputs[0]);
    const Shape& output = graph.shape(node.outputs[0]);
    Shape once;
    Shape repeated;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      if (output[axis] != input[axis]) {
        once.push_back(1);
        repeated.push_back(output[axis] / input[axis]);
      }
      once.push_back(input[axis]);
      repeated.push_back(input[axis]);
    }
    // Adding layers moves the graph's shapes.
    const ValueId copies = expansion.broadcast(expansion.reshape(node.inputs[0], once), repeated);
    expansion.reshape(copies, Shape(graph.shape(node.outputs[0])));
  });
}

}  // namespace tachy::passes
