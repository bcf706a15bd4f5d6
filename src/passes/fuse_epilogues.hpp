#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Joins each element-wise layer to a product or element-wise layer whose result only it reads.
/// Layers wait for their types, because an epilogue must not broadcast the chained value.
void fuse_epilogues(Graph& graph);

/// Throws if the epilogue of `layer`, whose types are known, changes the shape of its result.
void check_epilogue_shapes(const Graph& graph, const Layer& layer);

}  // namespace tachy::passes
