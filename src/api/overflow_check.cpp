#include "api/overflow_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "cpu/backend.hpp"
#include "cpu/instruction_set.hpp"
#include "evaluate/difference.hpp"
#include "ops/elements.hpp"
#include "ops/quantization/fake_quantize.hpp"
#include "runtime/device_tensors.hpp"

namespace tachy {
namespace {

/// Calls `see` with every `stride`th element of a float tensor.
template <class See>
void for_each_float(const Tensor& tensor, std::int64_t stride, const See& see) {
  if (!is_floating(tensor.type())) return;
  std::array<double, ops::chunk_length> buffer{};
  const std::int64_t count = static_cast<std::int64_t>(tensor.size()) / stride;
  for (std::int64_t done = 0; done < count; done += ops::chunk_length) {
    const auto length = static_cast<std::size_t>(std::min(ops::chunk_length, count - done));
    const std::span<double> chunk = std::span(buffer).first(length);
    ops::load(tensor, done * stride, stride, chunk);
    std::ranges::for_each(chunk, see);
  }
}

bool is_spoiled(const Tensor& tensor, NanSearch search, bool allows_infinity) {
  constexpr std::int64_t samples = 64;
  // An odd stride does not keep meeting one channel of an interleaved tensor.
  const std::int64_t spread = static_cast<std::int64_t>(tensor.size()) / samples | 1;
  bool found = false;
  for_each_float(tensor, search == NanSearch::all ? 1 : spread, [&](double value) {
    found |= allows_infinity ? std::isnan(value) : !std::isfinite(value);
  });
  return found;
}

double largest_finite(const Tensor& tensor) {
  double largest = 0;
  for_each_float(tensor, 1, [&](double value) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  });
  return largest;
}

/// The same back end, unless it adds products in float16, as some of Arm's instruction sets do.
std::shared_ptr<const Backend> with_wide_sums(std::shared_ptr<const Backend> backend) {
  if (backend->fallback() != nullptr) return backend;
  const auto is_wide = [](const cpu::KernelSet* set) {
    return std::ranges::count(std::span(set->gemms, set->gemm_count), DataType::float16,
                              &cpu::GemmKernel::accumulator) == 0;
  };
  const cpu::KernelSet* wide = nullptr;
  for (const cpu::KernelSet* set : cpu::all_kernel_sets()) {
    if (is_wide(set)) {
      wide = set;
    } else if (backend->instruction_set() == set->name) {
      return cpu::make_backend(*wide);
    }
  }
  return backend;
}

/// `expected` are the outputs when products are added in float32.
void check_partial_sums(const Graph& graph, std::span<const Tensor> expected,
                        std::span<const Tensor> outputs) {
  for (std::size_t port = 0; port < outputs.size(); ++port) {
    if (!is_floating(outputs[port].type())) continue;
    Difference difference;
    difference.add(expected[port], outputs[port]);
    // An activation may have clamped the infinity.
    if (difference.non_finite() == 0 && difference.relative_l2() < 0.1) continue;
    fail_invalid(
        "output '{}' is wrong because float16 overflowed in the partial sums of a layer. Set "
        "TACHY_ISA=neon, which adds in float32, or give that layer FP32 with --layer-precision; "
        "'tachy compare' finds it",
        graph.outputs[port].name);
  }
}

}  // namespace

OverflowCheck::OverflowCheck(std::shared_ptr<const CompiledModel> model,
                             std::shared_ptr<const Backend> backend, NanSearch search)
    : model_(std::move(model)), backend_(std::move(backend)), search_(search) {
  const auto holds_halves = [](const Value& value) {
    return value.constant && value.constant.type() == DataType::float16;
  };
  sums_halves_ = std::ranges::any_of(model_->graph.values, holds_halves) &&
                 with_wide_sums(backend_) != backend_;
  std::set<ValueId> seen;
  for (const Layer& layer : model_->graph.layers) {
    // A GPU also rounds the float32 input of a layer with float16 weights, as it loads it.
    const std::vector<ValueId>& operands = layer.main().inputs;
    if (backend_->fallback() != nullptr && operands.size() > 1 && operands[1] != no_value &&
        holds_halves(model_->graph.values[operands[1]]) && seen.insert(operands[0]).second) {
      rounded_.push_back(operands[0]);
      names_.push_back(model_->graph.values[operands[0]].name);
    }
    for (const Node& node : layer.nodes) {
      const auto* const fake_quantize = node.op->as<ops::FakeQuantize>();
      if (fake_quantize == nullptr || fake_quantize->quantization.storage != DataType::float16)
        continue;
      if (!seen.insert(node.inputs.front()).second) continue;
      rounded_.push_back(node.inputs.front());
      // One side of the rounding has the model's name, and the other has that with a suffix.
      const std::string& before = model_->graph.values[node.inputs.front()].name;
      const std::string& after = model_->graph.values[node.outputs.front()].name;
      names_.push_back(before.starts_with(after) ? after : before);
    }
  }
}

void OverflowCheck::check(Executor& executor, std::span<const Tensor> inputs,
                          std::span<const Tensor> outputs) {
  if ((rounded_.empty() && !sums_halves_) || search_ == NanSearch::none) return;
  std::set<std::string> flagged = executor.take_overflows();
  const bool is_flagged = !std::ranges::includes(normally_flagged_, flagged);
  const auto spoiled = std::ranges::find_if(outputs, [&](const Tensor& output) {
    return !output.is_on_gpu() && is_spoiled(output, search_, infinity_is_normal_);
  });
  const auto brings_nan = [](const Tensor& input) {
    return is_spoiled(input, NanSearch::all, /*allows_infinity=*/true);
  };
  const bool is_spoiled_output = spoiled != outputs.end();
  if (!is_flagged && !is_spoiled_output) return;
  std::vector<Tensor> readable(inputs.begin(), inputs.end());
  for (Tensor& input : readable) {
    if (input.is_on_gpu()) input = on_host(*executor.queue(), input);
  }
  if (std::ranges::any_of(readable, brings_nan)) return;

  const Graph& graph = model_->graph;
  if (!probe_) probe_.emplace(graph, rounded_, with_wide_sums(backend_), 1);
  const auto probed = probe_->run(readable);
  const std::span<const Tensor> values = probed.values;
  constexpr double rounds_to_infinity = 65520;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const double largest = largest_finite(values[index]);
    if (largest < rounds_to_infinity) continue;
    std::string effect = "the results are wrong";
    if (is_spoiled_output) {
      effect = fmt::format(
          "output '{}' is {}",
          graph.outputs[static_cast<std::size_t>(spoiled - outputs.begin())].name,
          is_spoiled(*spoiled, NanSearch::all, /*allows_infinity=*/true) ? "NaN" : "infinite");
    }
    fail_invalid(
        "{} because float16 overflowed: tensor '{}' reaches {:.3g}, and float16 ends at 65504. "
        "Check the scale of the input; if it is right, build with --calibration on such inputs, "
        "which keeps that tensor in FP32",
        effect, names_[index], largest);
  }
  if (sums_halves_) check_partial_sums(graph, probed.outputs, outputs);
  infinity_is_normal_ |= is_spoiled_output;
  normally_flagged_.merge(flagged);
}

}  // namespace tachy
