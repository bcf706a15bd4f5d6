// The steps that turn a model's messages into one flat, ordered list of ONNX's own nodes, in the
// order in which the importer takes them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "import/onnx/messages.hpp"
#include "import/onnx/tensor_reader.hpp"

namespace tachy::onnx {

/// Replaces every call of one of the model's own functions by the function's nodes, whose tensors
/// get names that nothing else has. Throws on a function that calls itself.
void inline_functions(ModelMessage& model);

/// Replaces sequences by their tensors, wherever a model uses them as lists that are known when it
/// is built. A node with another use for one is given a refusal.
void resolve_sequences(ModelMessage& model, TensorReader& tensors);

/// Spells other runtimes' operators, and those of ONNX's that Tachy has no need of, in the ones
/// that it has. A form that has no such spelling is given a refusal. A plugin's operator stays.
void expand_operators(ModelMessage& model, TensorReader& tensors);

/// ONNX lets the graphs of If, Loop and Scan read any tensor around them, and ours are closed. This
/// appends what the graphs of each node capture to the inputs of the node and of those graphs.
/// From then on a node's inputs are all that it reads.
void close_subgraphs(GraphMessage& graph, ModelMessage& model);

/// Makes these tensors the outputs, and drops the nodes, weights and inputs that they do not need.
/// The names must outlive the graph, and its subgraphs must be closed.
void end_graph_at(GraphMessage& graph, std::span<const std::string> outputs);

/// The nodes, each after those that it reads from and otherwise in the file's order: the format
/// asks for a sorted list, but common converters do not write one. Throws on a cycle, and on a
/// tensor that has no source or several.
std::vector<const NodeMessage*> sort_nodes(const GraphMessage& graph);

}  // namespace tachy::onnx
