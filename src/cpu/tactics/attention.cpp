// MatMul, Softmax and MatMul, a block of queries at a time, so the scores never leave the cache.
// Scaling and masks are the first product's epilogue.

#include "cpu/lowering/cost.hpp"
#include "cpu/lowering/matrix_product.hpp"
#include "cpu/tactics/tactics.hpp"
#include "ops/softmax.hpp"

namespace tachy::cpu {
namespace {

/// The layer that alone reads a layer's result, as its first input.
std::optional<Site> sole_reader(const Site& site) {
  const ValueId result = site.layer().outputs()[0];
  const auto next = site.connections.sole_consumer(result);
  if (!next || site.graph.layers[*next].main().inputs[0] != result) return std::nullopt;
  return site.at(*next);
}

bool is_row_softmax(const Site& site) {
  const auto* softmax = site.layer().main().op->as<ops::Softmax>();
  if (softmax == nullptr || softmax->logarithmic || !site.layer().epilogue().empty()) return false;
  const Shape& shape = site.graph.shape(site.layer().main().inputs[0]);
  return softmax->range(shape).first == shape.size() - 1;
}

}  // namespace

Offer propose_attention(const Site& site, const KernelSet& kernels, const ProductKernel& tile) {
  const auto scoring = MatrixProduct::batched(site);
  if (!scoring) return std::nullopt;
  const auto softmax = sole_reader(site);
  if (!softmax || !is_row_softmax(*softmax)) return std::nullopt;
  const auto last = sole_reader(*softmax);
  if (!last) return std::nullopt;
  const auto mixing = MatrixProduct::batched(*last);
  if (!mixing || mixing->transpose_left || mixing->sizes.batch != scoring->sizes.batch) {
    return std::nullopt;
  }

  const bool guarded = softmax->layer().main().op->as<ops::Softmax>()->nan_to_zero;
  const auto normalize = guarded ? kernels.guarded_softmax : kernels.softmax;
  const std::int64_t score_count = element_count(site.graph.shape(mixing->left));
  const double cycles = RightOperand::cycles(kernels, tile, site, *scoring) +
                        vector_cycles(kernels, score_count, softmax_operations) +
                        RightOperand::cycles(kernels, tile, *last, *mixing) +
                        traffic_cycles(site.graph, site.layer()) +
                        traffic_cycles(site.graph, last->layer()) - 2 * traffic_cycles(score_count);

  const auto lower = [=, first = *scoring, second = *mixing, end = *last,
                      &kernels](StepBuilder& step) -> Kernel {
    const Matrices queries = first.read_left(step, site.graph);
    const RightOperand keys(step, kernels, tile, site.graph, first);
    const Epilogue scaling(step, kernels, site.graph, site.layer());
    const RightOperand values(step, kernels, tile, site.graph, second);
    const Result result(step, kernels, site.graph, end.layer());
    const std::int64_t stride = round_up(first.sizes.columns, 16);
    const Scratch blocks = step.thread_scratch(short_block_rows * stride * float_bytes);

    return [=, sizes = first.sizes](const Frame& frame) {
      const auto start = [&](std::int64_t head, int thread) {
        keys.pack(frame, thread, head);
        values.pack(frame, thread, head);
      };
      const auto attend = [&](std::int64_t head, Range rows, int thread) {
        float* scores = frame.at(blocks, thread);
        Target target;
        scaling.bind(target, frame, scores, stride, head, rows.first);
        keys.multiply(frame, thread, queries.at(frame, head) + rows.first * queries.row_stride,
                      queries.row_stride, rows.count, target.to, 0);
        normalize({scores, stride, scores, stride, rows.count, sizes.columns});
        result.bind(target, frame, head);
        values.multiply(frame, thread, scores, stride, rows.count, target.to, rows.first);
      };
      for_each_row_block(frame.pool(), sizes, cycles, start, attend);
    };
  };
  return Proposal{cycles, lower, {softmax->index, last->index}};
}

}  // namespace tachy::cpu
