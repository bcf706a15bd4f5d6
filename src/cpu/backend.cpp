#include "cpu/backend.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include <fmt/core.h>

#include "cpu/instruction_set.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "cpu/peak_loops.hpp"
#include "cpu/tactics/coded_tactics.hpp"
#include "ops/matrix_product.hpp"
#include "plugin/operator.hpp"
#include "plugin/tactic.hpp"

namespace tachy::cpu {
namespace {

std::string_view short_name(Arithmetic arithmetic) {
  const DataType type = weight_type(arithmetic);
  if (type == DataType::float16) return "f16";
  return type == DataType::int8 ? "i8" : "i16";
}

/// The one table that planning, tuning, tests and reports go by.
std::vector<Tactic> tactic_table(const KernelSet& kernels, const WeightProofs& proofs) {
  std::vector<Tactic> table;
  const auto add = [&](std::string_view name, auto propose, auto... variant) {
    table.push_back({fmt::format("{}.{}", name, kernels.name), [=, &kernels](const Site& site) {
                       return propose(site, kernels, variant...);
                     }});
  };
  for (const ProductKernel& tile : std::span(kernels.products, kernels.product_count)) {
    const std::string size = fmt::format("{}x{}", tile.rows, tile.columns);
    add("conv.direct_" + size, propose_direct_conv, tile);
    add("conv.clipped_" + size, propose_clipped_conv, tile);
    add("conv.stem_" + size, propose_stem_conv, tile);
    for (const WinogradKernels& form : std::span(kernels.winograd, kernels.winograd_count)) {
      add(fmt::format("conv.winograd_f{}_{}", form.tile, size), propose_winograd_conv, form, tile);
    }
    for (int form = 0; form < kernels.winograd_count; ++form) {
      add(fmt::format("conv.winograd_f{}_f16_{}", kernels.winograd[form].tile, size),
          propose_half_winograd, form, tile);
    }
    add("conv.transposed_" + size, propose_transposed_conv, tile);
    add("matmul.packed_" + size, propose_packed_matmul, tile);
    add("matmul.merged_" + size, propose_merged_matmuls, tile);
    add("matmul.batched_" + size, propose_batched_matmul, tile);
    add("attention.fused_" + size, propose_attention, tile);
    add("recurrent.gates_" + size, propose_recurrent, tile);
  }
  const DotKernels& dots = *kernels.dots;
  for (const CodedProductKernel& tile : std::span(dots.products, dots.product_count)) {
    const std::string size =
        fmt::format("{}_{}x{}", short_name(tile.arithmetic), tile.rows, tile.columns);
    add("conv.direct_" + size, propose_coded_conv, std::cref(proofs), tile);
    add("matmul.packed_" + size, propose_coded_matmul, std::cref(proofs), tile);
    add("matmul.merged_" + size, propose_merged_coded_matmuls, std::cref(proofs), tile);
    if (weight_type(tile.arithmetic) == DataType::float16) continue;
    add("integer.sums_" + size, propose_integer_sums, std::cref(proofs), tile);
    if (tile.arithmetic != Arithmetic::shorts) continue;
    for (const auto& form : std::span(kernels.coded->integer_winograd, kernels.winograd_count)) {
      add(fmt::format("conv.winograd_f{}_{}", form.form.tile, size), propose_integer_winograd,
          std::cref(proofs), form, tile);
    }
  }
  add("conv.depthwise", propose_depthwise_conv);
  add("conv.depthwise_coded", propose_coded_depthwise, std::cref(proofs));
  add("conv.grouped", propose_grouped_conv);
  add("conv.transposed_grouped", propose_transposed_grouped_conv);
  add("conv.banded", propose_banded_convs);
  add("pool.window", propose_pool);
  add("pool.window_coded", propose_coded_pool);
  add("resize.nearest", propose_nearest_resize);
  add("resize.pixels", propose_resize);
  add("grid_sample.pixels", propose_grid_sample);
  add("softmax.rows", propose_softmax);
  add("layer_norm.rows", propose_layer_norm);
  add("group_norm.pixels", propose_group_norm);
  add("lrn.pixels", propose_local_response);
  add("reduce.axes", propose_reduce);
  add("reduce.arg", propose_arg_extreme);
  add("elementwise.select", propose_select);
  add("elementwise.compare", propose_comparison);
  add("elementwise.cast", propose_cast);
  add("elementwise.chain", propose_elementwise);
  add("gather.rows", propose_gather);
  add("plugin.layer", [](const Site& site, const KernelSet&) {
    return plugin::propose_plugin_layer(site, Space::host);
  });
  return table;
}

/// Whether docs/reference/precision.md fixes every bit of the layer's result.
bool is_integer_layer(const Site& site) {
  const Graph& graph = site.graph;
  const Layer& layer = site.layer();
  const auto is_plugin = [](const Node& node) { return node.op->as<plugin::PluginOperator>(); };
  if (std::ranges::any_of(layer.nodes, is_plugin)) return false;
  const Node& node = layer.main();
  if (node.op->kind() == OperatorKind::elementwise) {
    return graph.values[layer.outputs().front()].grid.is_integer();
  }
  if (node.op->kind() != OperatorKind::product || node.inputs.size() < 2) return false;
  const DataType weights = graph.type(node.inputs[1]).type;
  return (weights == DataType::int8 || weights == DataType::int16) &&
         (graph.values[node.inputs[0]].grid.is_integer() || ops::rounds_its_rows(*node.op));
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const KernelSet& kernels)
      : kernels_(&kernels), tactics_(tactic_table(kernels, proofs_)) {}

  CpuBackend(const KernelSet& kernels, const KernelSet& for_integers) : kernels_(&kernels) {
    for (const bool integer : {false, true}) {
      for (Tactic& tactic : tactic_table(integer ? for_integers : kernels, proofs_)) {
        tactic.propose = [integer, propose = std::move(tactic.propose)](const Site& site) {
          return is_integer_layer(site) == integer ? propose(site) : std::nullopt;
        };
        tactics_.push_back(std::move(tactic));
      }
    }
  }

  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  [[nodiscard]] std::string_view instruction_set() const override { return kernels_->name; }
  [[nodiscard]] std::span<const Tactic> tactics() const override { return tactics_; }

  [[nodiscard]] bool is_native(DataType code) const override {
    const auto multiplies_it = [&](const CodedProductKernel& kernel) {
      return weight_type(kernel.arithmetic) == precision_type({code}) &&
             kernel.arithmetic != Arithmetic::widened_halves;
    };
    const DotKernels& dots = *kernels_->dots;
    return code == DataType::float32 ||
           std::ranges::any_of(std::span(dots.products, dots.product_count), multiplies_it);
  }

  [[nodiscard]] std::vector<PeakLoop> peak_loops() const override {
    return peak_loops_of(*kernels_);
  }

  void stream(std::span<const std::byte> memory) const override {
    kernels_->stream(memory.data(), std::ssize(memory));
  }

  [[nodiscard]] std::size_t fusable_epilogue(const Graph& graph,
                                             const Layer& layer) const override {
    return fusable_epilogue_length(graph, layer);
  }

  [[nodiscard]] Kernel copy(const TensorType& type, const Placement& source,
                            const Placement& target) const override {
    return lower_copy(*kernels_, type, source, target);
  }

 private:
  const KernelSet* kernels_;
  WeightProofs proofs_;
  std::vector<Tactic> tactics_;
};

const KernelSet& allowed_kernel_set() {
  const char* cap = std::getenv("TACHY_ISA");  // NOLINT(concurrency-mt-unsafe)
  return fastest_kernel_set(cap != nullptr ? cap : "");
}

}  // namespace

std::shared_ptr<const Backend> make_backend() { return make_backend(allowed_kernel_set()); }

std::shared_ptr<const Backend> make_reproducible_backend() {
  return std::make_shared<CpuBackend>(*all_kernel_sets().front(), allowed_kernel_set());
}

std::shared_ptr<const Backend> make_backend(const KernelSet& kernels) {
  return std::make_shared<CpuBackend>(kernels);
}

}  // namespace tachy::cpu
