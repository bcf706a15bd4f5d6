#include "evaluate/pairing.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"

namespace tachy {
namespace {

std::string list_names(const NamedTensors& tensors) {
  std::string text;
  for (const auto& [name, tensor] : tensors) {
    text +=
        fmt::format("{}'{}' ({})", text.empty() ? "" : ", ", name, format_shape(tensor.shape()));
  }
  return text.empty() ? "none" : text;
}

}  // namespace

const Tensor* tensor_named(const NamedTensors& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensors::value_type::first);
  return found == tensors.end() ? nullptr : &found->second;
}

NamedTensors aligned_to(const NamedTensors& leader, const NamedTensors& other) {
  NamedTensors aligned;
  bool shares_a_name = false;
  for (const auto& [name, tensor] : leader) {
    const Tensor* const found = tensor_named(other, name);
    aligned.emplace_back(name, found != nullptr ? *found : Tensor());
    shares_a_name |= found != nullptr;
  }
  if (shares_a_name) return aligned;
  if (other.size() != leader.size() || other.empty()) {
    fail_invalid("the outputs cannot be paired: one side has {}, and the other {}",
                 list_names(leader), list_names(other));
  }
  for (std::size_t index = 0; index < other.size(); ++index) {
    aligned[index].second = other[index].second;
  }
  return aligned;
}

std::vector<std::string> common_names(std::vector<std::string> names,
                                      const std::vector<std::string>& others) {
  const std::set<std::string> known(others.begin(), others.end());
  std::erase_if(names, [&](const std::string& name) { return !known.contains(name); });
  return names;
}

NamedTensors outputs_among(NamedTensors arrays, const Graph& graph) {
  const auto is_in = [](const auto& named, const auto& array) {
    return std::ranges::any_of(named, [&](const auto& each) { return each.name == array.first; });
  };
  std::erase_if(arrays, [&](const auto& array) { return is_in(graph.inputs, array); });
  const auto is_no_output = [&](const auto& array) { return !is_in(graph.outputs, array); };
  const auto is_inner = [&](const auto& array) {
    return is_no_output(array) && is_in(graph.values, array);
  };
  if (std::ranges::any_of(arrays, is_inner)) std::erase_if(arrays, is_no_output);
  return arrays;
}

}  // namespace tachy
