#include "api/underflow_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "cpu/backend.hpp"
#include "evaluate/difference.hpp"
#include "graph/new_values.hpp"
#include "ops/compose.hpp"
#include "ops/elements.hpp"
#include "ops/quantization/fake_quantize.hpp"
#include "ops/registry.hpp"
#include "quantize/activation_quantization.hpp"
#include "runtime/probe.hpp"

namespace tachy {
namespace {

/// A hundred times the relative error that the rounding of FP16 usually leaves.
constexpr double largest_harmless_error = 0.1;

/// The largest magnitude in a float tensor if that is below `limit`, and otherwise 0. An ordinary
/// tensor is read no further than its first elements.
double faint_magnitude(const Tensor& tensor, double limit) {
  if (!is_floating(tensor.type())) return 0;
  std::array<double, ops::chunk_length> buffer;  // NOLINT(*-member-init): it is on every run's path
  const auto count = static_cast<std::int64_t>(tensor.size());
  double largest = 0;
  for (std::int64_t done = 0, length = 0; done < count; done += length) {
    length = std::min({done + 4, ops::chunk_length, count - done});
    const std::span<double> chunk = std::span(buffer).first(static_cast<std::size_t>(length));
    ops::load(tensor, done, 1, chunk);
    for (const double value : chunk) largest = std::max(largest, std::abs(value));
    if (largest >= limit) return 0;
  }
  return largest;
}

/// The weights of a convolution or matmul if they are float16, and otherwise `no_value`.
ValueId half_weights(const Graph& graph, const Layer& layer) {
  const ValueId id = layer.main().optional_input(1);
  if (layer.main().op->kind() != OperatorKind::multiply_accumulate || id == no_value)
    return no_value;
  const Tensor& weights = graph.values[id].constant;
  return weights && weights.type() == DataType::float16 ? id : no_value;
}

/// `graph` with float32 wherever it rounds to float16.
Graph without_halves(Graph graph) {
  NewValues added(graph);
  for (Layer& layer : std::exchange(graph.layers, {})) {
    if (const ValueId id = half_weights(graph, layer); id != no_value) {
      layer.nodes.front().inputs[1] =
          added.constant(id, "wide", ops::converted(graph.values[id].constant, DataType::float32));
    }
    // An Identity cannot be part of an epilogue, so each node gets a layer.
    for (Node& node : layer.nodes) {
      const auto* const rounding = node.op->as<ops::FakeQuantize>();
      if (rounding != nullptr && rounding->quantization.storage == DataType::float16)
        node.op = ops::make("Identity");
      graph.layers.push_back({{std::move(node)}, std::exchange(layer.sources, {})});
    }
  }
  for (Value& value : graph.values) {
    if (value.quantization.storage == DataType::float16) value.quantization = {};
  }
  return graph;
}

/// The relative error of the float output that is furthest from FP32's.
double worst_error(const Graph& graph, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs) {
  // It is rarely needed, and twice the engine's size, so it is not kept.
  Probe exact(without_halves(graph), {}, cpu::make_backend(), 1);
  const std::span<const Tensor> expected = exact.run(inputs).outputs;
  double worst = 0;
  for (std::size_t port = 0; port < outputs.size(); ++port) {
    if (!is_floating(outputs[port].type()) || outputs[port].is_on_gpu()) continue;
    Difference difference;
    difference.add(expected[port], outputs[port]);
    worst = std::max(worst, difference.non_finite() > 0 ? 1 : difference.relative_l2());
  }
  return worst;
}

}  // namespace

UnderflowCheck::UnderflowCheck(std::shared_ptr<const CompiledModel> model)
    : model_(std::move(model)) {
  if (!model_) return;
  const Graph& graph = model_->graph;
  const auto is_half = [&](const Layer& layer) { return half_weights(graph, layer) != no_value; };
  if (std::ranges::none_of(graph.layers, is_half)) return;
  faint_below_.assign(graph.inputs.size(),
                      quantize::least_magnitude(*quantize::storage_of(Precision::fp16)));
}

void UnderflowCheck::check(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  if (faint_below_.empty() || std::ranges::any_of(inputs, &Tensor::is_on_gpu)) return;
  std::map<std::size_t, double> faint;
  for (std::size_t port = 0; port < inputs.size(); ++port) {
    const double magnitude = faint_magnitude(inputs[port], faint_below_[port]);
    if (magnitude > 0) faint[port] = magnitude;
  }
  if (faint.empty()) return;

  const double error = worst_error(model_->graph, inputs, outputs);
  for (const auto& [port, magnitude] : faint) {
    if (error > largest_harmless_error) {
      fail_invalid(
          "the results are wrong because float16 underflowed: input '{}' reaches only {:.3g}, and "
          "an output is {:.0f}% from that of FP32. Check the scale of the input; if it is right, "
          "build with --precision fp16 and --calibration on such inputs, which keeps small tensors "
          "in FP32",
          model_->graph.inputs[port].name, magnitude, 100 * std::min(error, 1.0));
    }
    // With a fixed step, the error grows no faster than the input shrinks.
    faint_below_[port] = magnitude * error / largest_harmless_error;
  }
}

}  // namespace tachy
