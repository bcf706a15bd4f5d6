#include "evaluate/comparison_side.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "numpy/npy.hpp"
#include "pictures/picture_file.hpp"
#include "tasks/picture_options.hpp"

namespace tachy {
namespace {

NamedTensors read_arrays(const std::filesystem::path& path) {
  if (extension_of(path) == ".npz") return read_npz(path);
  return {{"output", read_npy(path)}};
}

std::string list_names(const NamedTensors& tensors) {
  std::string text;
  for (const auto& [name, tensor] : tensors) {
    text +=
        fmt::format("{}'{}' ({})", text.empty() ? "" : ", ", name, format_shape(tensor.shape()));
  }
  return text.empty() ? "none" : text;
}

}  // namespace

RunningSide::RunningSide(const ComparisonSide& side, const ComparisonOptions& options)
    : model_(side.model), backend_(side.backend), options_(options) {
  if (options.data) {
    batch_ = data_.emplace(*options.data, *model_).next();
  } else {
    const LetterboxTransform transform =
        transform_of_tensors(preprocessing_of(*model_), model_->graph.inputs, side.inputs);
    batch_ = {side.inputs, {{.transform = transform}}};
  }
}

std::string RunningSide::upcoming_source() const {
  return batch_ && data_ ? batch_->samples[slot_].item->path : "";
}

std::vector<std::string> RunningSide::visible_tensors() const {
  const Graph& graph = model_->graph;
  std::vector<std::string> names;
  if (!batch_) return names;
  const std::vector<Shape> shapes = shapes_of(batch_->inputs);
  Executor planner(model_, std::make_shared<WeightStore>(), backend_, options_.threads);
  for (const GraphPort& port : graph.inputs) names.push_back(graph.values[port.value].name);
  for (const ValueId id : values_between_steps(graph, planner, shapes)) {
    names.push_back(graph.values[id].name);
  }
  return names;
}

void RunningSide::watch(const std::vector<std::string>& names) {
  watched_ = names;
  probe_ = std::make_unique<Probe>(model_->graph, inner_values_named(model_->graph, names),
                                   backend_, options_.threads, model_->tactics);
}

std::optional<Observation> RunningSide::next() {
  if (batch_ && slot_ == batch_->samples.size()) {
    batch_ = data_ ? data_->next() : std::nullopt;
    slot_ = 0;
  }
  if (!batch_) return std::nullopt;

  Observation seen{.source = upcoming_source(), .transform = batch_->samples[slot_].transform};
  for (const Tensor& input : batch_->inputs) {
    seen.inputs.push_back(sample_of(input, 0, batch_->size).shape());
  }
  if (slot_ == 0) {
    result_ = probe_->run(batch_->inputs);
    for (std::size_t index = 0; index < watched_.size(); ++index) {
      seen.inner.emplace_back(watched_[index], result_.values[index]);
    }
  }
  for (std::size_t port = 0; port < result_.outputs.size(); ++port) {
    seen.outputs.emplace_back(
        model_->graph.outputs[port].name,
        sample_of(result_.outputs[port], static_cast<std::int64_t>(slot_), batch_->size));
  }
  ++slot_;
  return seen;
}

SavedSide::SavedSide(std::filesystem::path path)
    : path_(std::move(path)), is_folder_(kind_of_file(path_) != FileKind::tensors) {
  if (!is_folder_) stacks_ = read_arrays(path_);
}

NamedTensors SavedSide::read_for(const std::string& name) const {
  if (!is_folder_) return stacks_;
  std::error_code missing;
  for (const char* extension : {".npz", ".npy"}) {
    const std::filesystem::path file = path_ / (name + extension);
    if (exists(file, missing)) return read_arrays(file);
  }
  fail_invalid("{0}: the folder has neither '{1}.npz' nor '{1}.npy'", path_.string(), name);
}

std::vector<std::string> SavedSide::names(const std::string& source) const {
  std::vector<std::string> found;
  for (const auto& [name, array] : read_for(ResultNames().next(source))) found.push_back(name);
  return found;
}

NamedTensors SavedSide::next(const std::string& source) {
  ++samples_;
  return read_for(is_folder_ ? names_.next(source) : "");
}

Tensor SavedSide::part_like(const Tensor& array, const Tensor& partner) {
  const auto size = static_cast<std::int64_t>(partner.size());
  if (is_folder_ || size == 0 || array.size() % partner.size() != 0) return array;
  const std::int64_t count = static_cast<std::int64_t>(array.size()) / size;
  if (samples_ > count) {
    fail_invalid("{}: it holds outputs for {} of the samples, but the data has more",
                 path_.string(), count);
  }
  Shape shape = array.shape();
  if (count == 1 || shape.front() % count != 0) return array;
  stacked_ = std::max(stacked_, count);
  shape.front() /= count;
  return part_of(array, shape, samples_ - 1);
}

void SavedSide::expect_used_up() const {
  if (stacked_ > samples_) {
    fail_invalid("{}: it holds outputs for {} samples, but the data has {}", path_.string(),
                 stacked_, samples_);
  }
}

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
