#pragma once

#include <optional>
#include <span>

#include "graph/graph.hpp"

namespace tachy::passes {

/// The type of a port that has no late size.
std::optional<TensorType> fixed_type(const GraphPort& port);

/// Gives the graph's inputs these shapes; throws if their ports do not admit them.
void bind_inputs(Graph& graph, std::span<const Shape> shapes);

/// Makes each port whose value has a type declare exactly that type.
void update_ports(Graph& graph);

}  // namespace tachy::passes
