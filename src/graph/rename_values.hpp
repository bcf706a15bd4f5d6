#pragma once

#include "graph/graph.hpp"

namespace tachy {

/// Replaces each value that a layer reads or writes by `new_id` of it, to move it to another graph.
template <class NewId>
void rename_values(Layer& layer, const NewId& new_id) {
  for (Node& node : layer.nodes) {
    for (std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (ValueId& id : *ids) {
        if (id != no_value) id = new_id(id);
      }
    }
  }
}

}  // namespace tachy
