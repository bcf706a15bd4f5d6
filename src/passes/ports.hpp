#pragma once

#include <span>

#include "graph/graph.hpp"

namespace tachy::passes {

/// Gives the graph's inputs these shapes; throws if their ports do not admit them.
void bind_inputs(Graph& graph, std::span<const Shape> shapes);

/// Makes each port whose value has a type declare exactly that type.
void update_ports(Graph& graph);

}  // namespace tachy::passes
