// What the quantizer needs to know of the way that data takes through a graph.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace tachy::quantize {

/// Whether each value depends on the elements of an input. The rest are constant in a session.
std::vector<bool> find_data_values(const Graph& graph);

/// Whether the layer looks only at the shape of its input.
bool reads_only_shape(const Layer& layer);

/// Without those that were left out.
std::vector<ValueId> used_outputs(const Layer& layer);

/// The inputs whose elements the layer only moves or picks, so that codes can pass through it.
std::span<const ValueId> moved_by(const Layer& layer);

/// An element-wise plugin is none: it joins an epilogue.
bool is_plugin_layer(const Layer& layer);

/// A tensor of late sizes has no type yet. It counts if a convolution reads or writes it, or if it
/// comes from one by way of layers that keep the type.
bool is_float32(const Graph& graph, const Connections& connections, ValueId id);

/// What the Adds of a layer's epilogue add, where another layer computes it for them alone.
std::vector<ValueId> shortcuts_into(const Layer& layer, const Connections& connections);

}  // namespace tachy::quantize
