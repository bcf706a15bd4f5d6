#include "cpu/lowering/weighted_rows.hpp"

#include <algorithm>
#include <utility>

#include "cpu/lowering/codes.hpp"
#include "cpu/lowering/matrix_product.hpp"

namespace tachy::cpu {

std::optional<WeightedRows> WeightedRows::of(const Site& site) {
  const auto product = MatrixProduct::of(site);
  const Node& node = site.layer().main();
  if (!product || !has_weight_matrix(site.graph, node)) return std::nullopt;
  const Shape& shape = site.graph.shape(product->left);
  const Filters filters = product->filters();
  return WeightedRows{product->left,
                      product->row_layout(site.graph),
                      element_count(shape) / filters.channels,
                      filters.channels,
                      product->rounding,
                      product->rounding->scope != ops::RowRounding::Scope::none ||
                          computes_on_codes(site.graph, node, *product->narrow),
                      {{&site.layer(), filters}}};
}

std::optional<WeightedRows> WeightedRows::merged(const Site& site) {
  auto all = of(site);
  const auto computed = [&](ValueId id) { return !site.graph.values[id].constant; };
  if (!all || !computed(all->left)) return std::nullopt;
  for (const std::size_t index : site.connections.consumers(all->left)) {
    if (index <= site.index || all->layers.size() == RowProduct::most_layers) continue;
    const auto other = of(site.at(index));
    // A sibling runs early, so it may need nothing else that is computed.
    if (other && other->left == all->left && other->layout.order() == all->layout.order() &&
        other->coded == all->coded && *other->rounding == *all->rounding &&
        std::ranges::count_if(site.at(index).layer().inputs(), computed) == 1) {
      all->layers.push_back(other->layers.front());
      all->siblings.push_back(index);
    }
  }
  if (all->siblings.empty()) return std::nullopt;
  return all;
}

Proposal WeightedRows::proposal(const KernelSet& kernels, double cycles,
                                std::function<Kernel(StepBuilder&)> lower) const {
  const double saved =
      static_cast<double>(siblings.size()) * vector_cycles(kernels, rows * depth, 1);
  return {cycles - saved, std::move(lower), siblings, !siblings.empty()};
}

}  // namespace tachy::cpu
