// Any convolution, as a product whose rows are output pixels. For each tap a row points at an input
// pixel, or at zeros in the padding.

#include "cpu/lowering/row_product.hpp"
#include "cpu/lowering/tap_pointer.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {

Offer propose_direct_conv(const Site& site, const KernelSet& kernels, const ProductKernel& tile) {
  const auto conv = Convolution::of(site);
  if (!conv) return std::nullopt;
  const RowProduct::Weighted weighted{&site.layer(), conv->filters};
  const std::int64_t pixels = conv->output_pixels();
  const double pointing = pointing_cycles(*conv, conv->filters.taps, tile.columns);

  const auto lower = [=, conv = *conv, &kernels](StepBuilder& step) -> Kernel {
    const TapPointer point(step, site.graph, conv);
    const RowProduct product(step, kernels, tile, site.graph, {weighted}, pixels,
                             conv.fresh_floats());
    return [=](const Frame& frame) {
      product.run(frame, [&](Range block, const float** table, int /*thread*/) {
        point(frame, block, table);
      });
    };
  };
  return Proposal{RowProduct::cycles(kernels, tile, site.graph, weighted, pixels) + pointing,
                  lower};
}

}  // namespace tachy::cpu
