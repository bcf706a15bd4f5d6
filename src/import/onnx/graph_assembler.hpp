#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/unique_names.hpp"
#include "import/imported_model.hpp"
#include "import/onnx/declarations.hpp"
#include "import/onnx/messages.hpp"
#include "import/onnx/tensor_reader.hpp"
#include "import/onnx/translate.hpp"

namespace tachy::onnx {

/// Builds a graph node by node. It carries on past an unsupported node, so that one attempt finds
/// them all, and leaves out whatever depends on one.
class GraphAssembler {
 public:
  /// Writes into `model`.
  GraphAssembler(const GraphMessage& source, std::int64_t opset, const ImportOptions& options,
                 TensorReader& tensors, ImportedModel& model);

  /// Nodes come in topological order.
  void add_node(const NodeMessage& node);

  /// After the last node.
  void add_outputs();

  /// The nodes that were left out for their own sake.
  [[nodiscard]] const std::vector<LeftOutNode>& unsupported() const { return unsupported_; }

 private:
  ValueId add_value(Value value);
  ValueId add_input(GraphPort port);
  ValueId add_constant(std::string name, Tensor tensor);
  ValueId value_named(std::string_view name);
  [[nodiscard]] std::size_t needed_outputs(const NodeMessage& node) const;

  [[nodiscard]] TranslatedNode translate_node(const NodeMessage& node) const;
  [[nodiscard]] Graph assemble_subgraph(const GraphMessage& source) const;

  void add_layer(const NodeMessage& node, Source source, const TranslatedNode& translated);
  void leave_out(const NodeMessage& node, LeftOutNode entry, const std::string& cause);
  void add_output(std::string_view name);

  const GraphMessage& source_;
  std::int64_t opset_;
  bool allow_unsupported_;
  TensorReader& tensors_;
  ImportedModel& model_;
  Declarations declarations_;

  UniqueNames value_names_;
  UniqueNames node_names_;
  std::unordered_map<std::string_view, const TensorMessage*> initializers_;
  std::unordered_set<std::string_view> read_;  // by a node, or as an output
  std::unordered_map<std::string_view, ValueId> ids_;
  std::unordered_map<std::string_view, std::string> lost_;  // each to the unsupported node at fault
  std::vector<std::string_view> cut_;                       // read by nodes that were left out
  std::vector<LeftOutNode> unsupported_;
};

}  // namespace tachy::onnx
