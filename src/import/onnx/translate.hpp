// Turns every opset's spelling of a node into the one that our operators take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "import/onnx/messages.hpp"
#include "import/onnx/tensor_reader.hpp"

namespace tachy::onnx {

inline constexpr std::int64_t newest_opset = 29;

struct TranslatedInput {
  std::string_view
      name;  ///< Of a tensor, or of the attribute that `constant` was; empty if left out.
  Tensor constant;
};

struct TranslatedNode {
  OperatorPtr op;
  std::vector<TranslatedInput> inputs;
  std::size_t output_count = 0;  ///< How many of the node's outputs are computed.
};

Attributes read_attributes(const NodeMessage& node, TensorReader& tensors);

/// `needed_outputs` counts up to the last output that something reads.
TranslatedNode translate(const NodeMessage& node, std::int64_t opset, std::size_t needed_outputs,
                         TensorReader& tensors);

bool is_constant(const NodeMessage& node);

/// The value of a Constant node.
Tensor read_constant(const NodeMessage& node, TensorReader& tensors);

bool is_control_flow(const NodeMessage& node);

using ImportGraph = std::function<Graph(const GraphMessage&)>;

/// For a node whose graphs are closed.
TranslatedNode translate_control_flow(const NodeMessage& node, std::int64_t opset,
                                      TensorReader& tensors, const ImportGraph& import_graph);

}  // namespace tachy::onnx
