// Rows times constant weights, on codes. Rows that are not what the kernel reads are converted a
// block at a time, or rounded to bytes on grids that are taken from their own ranges.

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/lowering/coded_row_product.hpp"
#include "cpu/lowering/weighted_rows.hpp"
#include "cpu/tactics/coded_tactics.hpp"
#include "ops/narrow.hpp"

namespace tachy::cpu {
namespace {

using Scope = ops::RowRounding::Scope;

class CodedMatMul {
 public:
  CodedMatMul(StepBuilder& step, const KernelSet& kernels, const Graph& graph,
              const WeightedRows& all, const CodedMethod& method)
      : kernels_(kernels.coded),
        rounding_(*all.rounding),
        rows_(all.rows),
        depth_(all.depth),
        grid_(method.rows),
        row_bytes_(CodedPanels(all.layers[0].filters, method.kernel).steps * step_bytes),
        input_(CodedMatrix::read(step, graph, all.left, all.layout,
                                 rounding_.scope == Scope::none ? method.input : Grid{})),
        product_(step, kernels, method, graph, all.layers, {all.rows, row_bytes_}) {
    const std::int64_t block = product_.longest_block();
    if (input_.grid != grid_ || row_bytes_ != depth_ * code_bytes(grid_)) {
      bands_ = step.thread_scratch(block * row_bytes_);
    }
    if (rounding_.scope != Scope::none) {
      grids_ = step.thread_scratch(block * std::int64_t{sizeof(RowGrid)});
      bytes_ = step.thread_scratch(group_rows * depth_);
    }
  }

  void operator()(const Frame& frame) const {
    const std::optional<RowGrid> shared =
        rounding_.scope == Scope::tensor ? std::optional(tensor_grid(frame)) : std::nullopt;
    const auto point = [&](Range block, const std::byte** table, int thread) {
      const CodedRows source = input_.from_row(frame, block.first);
      if (!bands_) {
        point_to_rows(table, static_cast<std::byte*>(source.data),
                      source.stride * code_bytes(grid_), block.count);
        return;
      }
      auto* band = frame.at<std::byte>(*bands_, thread);
      const CodedRows target{band, row_bytes_ / code_bytes(grid_), grid_};
      point_to_rows(table, band, row_bytes_, block.count);
      if (rounding_.scope != Scope::none) {
        round_block(frame, thread, block, shared, target);
        return;
      }
      // A zero weight takes care of any integer, but not of a NaN.
      if (target.stride != depth_) std::fill_n(band, block.count * row_bytes_, std::byte{});
      kernels_->convert({source, target, block.count, depth_});
    };
    product_.run(frame, point, rounding_.scope != Scope::none ? &grids_ : nullptr);
  }

 private:
  /// Few enough to be in the first-level cache when they are read again.
  static constexpr std::int64_t group_rows = 4;

  static RowGrid grid_over(ValueRange range) {
    const Grid grid = ops::byte_grid_over(range.low, range.high);
    return {grid.scale, grid.zero};
  }

  [[nodiscard]] FactoredRows group_at(const Frame& frame, std::int64_t first,
                                      std::int64_t end) const {
    return {static_cast<const float*>(input_.from_row(frame, first).data), input_.row_stride,
            rounding_.factors.empty() ? nullptr : rounding_.factors.data(),
            std::min(group_rows, end - first), depth_};
  }

  [[nodiscard]] RowGrid tensor_grid(const Frame& frame) const {
    ValueRange whole{};
    for (std::int64_t row = 0; row < rows_; row += group_rows) {
      std::array<ValueRange, group_rows> ranges{};
      kernels_->find_ranges(group_at(frame, row, rows_), ranges.data());
      for (const auto [low, high] : ranges) {
        if (std::isnan(high)) return grid_over({low, high});
        whole = {std::min(whole.low, low), std::max(whole.high, high)};
      }
    }
    return grid_over(whole);
  }

  void round_block(const Frame& frame, int thread, Range block, std::optional<RowGrid> shared,
                   const CodedRows& band) const {
    for (std::int64_t row = 0; row < block.count; row += group_rows) {
      const FactoredRows group = group_at(frame, block.first + row, block.end());
      RowGrid* grids = frame.at<RowGrid>(grids_, thread) + row;
      if (shared) {
        std::fill_n(grids, group.rows, *shared);
      } else {
        std::array<ValueRange, group_rows> ranges{};
        kernels_->find_ranges(group, ranges.data());
        std::transform(ranges.begin(), ranges.begin() + group.rows, grids, grid_over);
      }
      const CodedRows target = advanced(band, row * band.stride);
      if (grid_.code == DataType::uint8) {
        kernels_->round_rows(group, grids, static_cast<std::uint8_t*>(target.data), target.stride);
      } else {
        auto* bytes = frame.at<std::uint8_t>(bytes_, thread);
        kernels_->round_rows(group, grids, bytes, depth_);
        kernels_->convert({{bytes, depth_, {DataType::uint8}}, target, group.rows, depth_});
      }
    }
  }

  const CodedKernels* kernels_;
  ops::RowRounding rounding_;
  std::int64_t rows_;
  std::int64_t depth_;
  Grid grid_;  ///< Of the rows as the kernel reads them.
  std::int64_t row_bytes_;
  CodedMatrix input_;
  CodedRowProduct product_;
  std::optional<Scratch> bands_;
  Scratch grids_;
  Scratch bytes_;  ///< On their way to shorts.
};

Offer propose_coded_rows(const Site& site, const KernelSet& kernels, const WeightProofs& proofs,
                         const CodedProductKernel& tile, const std::optional<WeightedRows>& found) {
  if (!found || !found->coded) return std::nullopt;
  const bool rounds = found->rounding->scope != Scope::none;
  std::optional<CodedMethod> method;
  double cycles = 0;
  for (const auto& layer : found->layers) {
    const auto own = CodedMethod::find(tile, proofs, site.graph, layer.filters,
                                       site.graph.values[found->left].grid, rounds);
    if (!own || (method && own->in_runs != method->in_runs)) return std::nullopt;
    method = own;
    cycles += CodedRowProduct::cycles(kernels, *own, site.graph, layer, found->rows);
  }
  if (!method) return std::nullopt;
  if (rounds || method->input != method->rows) {
    cycles += vector_cycles(kernels, found->rows * found->depth, rounds ? 8 : 2);
  }
  return found->proposal(
      kernels, cycles, [=, all = *found, method = *method, &kernels](StepBuilder& step) -> Kernel {
        return CodedMatMul(step, kernels, site.graph, all, method);
      });
}

}  // namespace

Offer propose_coded_matmul(const Site& site, const KernelSet& kernels, const WeightProofs& proofs,
                           const CodedProductKernel& tile) {
  return propose_coded_rows(site, kernels, proofs, tile, WeightedRows::of(site));
}

Offer propose_merged_coded_matmuls(const Site& site, const KernelSet& kernels,
                                   const WeightProofs& proofs, const CodedProductKernel& tile) {
  return propose_coded_rows(site, kernels, proofs, tile, WeightedRows::merged(site));
}

}  // namespace tachy::cpu
