#include "import/imported_model.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace tachy {

std::string list_unsupported(std::span<const LeftOutNode> nodes) {
  std::map<std::pair<std::string_view, std::string_view>, std::string> groups;
  for (const LeftOutNode& node : nodes) {
    std::string& names = groups[{node.op, node.reason}];
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", node.name);
  }
  std::map<std::string_view, int> counts;
  for (const LeftOutNode& node : nodes) ++counts[node.op];
  std::string text =
      fmt::format("{} unsupported {}", nodes.size(), nodes.size() == 1 ? "node" : "nodes");
  for (char separator = ':'; const auto& [op, count] : counts)
    text += fmt::format("{} {} {}", std::exchange(separator, ','), count, op);
  for (const auto& [kind, names] : groups)
    text += fmt::format("\n  {} ({}): {}", kind.first, names, kind.second);
  return text;
}

std::string list_names(std::span<const GraphPort> ports) {
  std::string names;
  for (const GraphPort& port : ports)
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", port.name);
  return names.empty() ? "none" : names;
}

void check_given_names(const ModelOutline& model, const ImportOptions& options) {
  for (const auto& [name, shape] : options.shapes) {
    if (std::ranges::count(model.inputs, name, &GraphPort::name) != 0) continue;
    fail_invalid("a shape is given for '{}', but the model's inputs are {}", name,
                 list_names(model.inputs));
  }
  for (const std::string& name : options.outputs) {
    if (model.tensors.contains(name)) continue;
    fail_invalid("there is no tensor '{}' to make an output of; the model's own are '{}'", name,
                 fmt::join(model.outputs, "', '"));
  }
}

Tensor stored_tensor(const TensorType& type, std::span<const std::byte> bytes,
                     std::string_view what) {
  // Sizes are compared before anything is allocated: those in a corrupt file can be huge.
  if (std::cmp_not_equal(bytes.size(), byte_count(type))) {
    fail_invalid("expected {} bytes for {}{}, found {}", byte_count(type), what, format_type(type),
                 bytes.size());
  }
  Tensor tensor(type.type, type.shape);
  copy_bytes(bytes, tensor.mutable_bytes());
  return tensor;
}

}  // namespace tachy
