// Winograd convolution in floats, with the epilogue in the inverse transform.

#include "cpu/lowering/winograd.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {

Offer propose_winograd_conv(const Site& site, const KernelSet& kernels, const WinogradKernels& form,
                            const ProductKernel& tile) {
  const auto conv = Convolution::of(site);
  if (!conv || !suits_winograd(*conv)) return std::nullopt;
  const double epilogue =
      vector_cycles(kernels, conv->output_pixels() * conv->filters.columns,
                    stage_operations(epilogue_stages(site.graph, site.layer())));

  const auto lower = [=, conv = *conv, &kernels](StepBuilder& step) -> Kernel {
    const auto input = CodedMatrix::read(step, site.graph, conv.input, Layout::pixels(4), {});
    const Result result(step, kernels, site.graph, site.layer());
    const WinogradTiles tiles(step, kernels, form, conv, input,
                              FloatPositions(step, kernels, form, tile, conv));
    return [=](const Frame& frame) {
      Target target;
      result.bind(target, frame);
      tiles.run(frame, [&](const TileRun& run, std::int64_t row, std::int64_t column, int) {
        form.transform_output(run, target.to, row, column);
      });
    };
  };
  return Proposal{WinogradSizes(*conv, form).cycles(kernels, tile) + epilogue +
                      traffic_cycles(site.graph, site.layer()),
                  lower};
}

}  // namespace tachy::cpu
