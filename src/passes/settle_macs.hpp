#pragma once

#include "graph/graph.hpp"

namespace tachy::passes {

/// Counts the model MACs of every product whose shapes are known.
void settle_macs(Graph& graph);

/// Whether `layer` is a product that still waits for its shapes, and so must stay in the graph.
bool awaits_macs(const Layer& layer);

/// Keeps the MACs of a layer that is about to be removed; a product must have its shapes or its
/// count.
void retire(Graph& graph, Layer& layer);

}  // namespace tachy::passes
