#pragma once

#include <string_view>

#include "graph/graph.hpp"

namespace tachy::passes {

/// Infers the types that are missing, and replaces by constants the layers whose results follow
/// from constants and shapes. The two go together because each feeds the other. A layer that would
/// give far more than it is given, or take long, is left to run. An If whose condition has become
/// constant gives way to its branch.
void fold_constants(Graph& graph);

/// The same, but layers of the operator `kept` stay.
void fold_constants_except(Graph& graph, std::string_view kept);

}  // namespace tachy::passes
