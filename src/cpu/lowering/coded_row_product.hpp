// Rows of codes times constant weights: what direct convolutions and matrix products share when
// they are not FP32. A few rows at a time meet a panel, and their sums are finished at once. A
// layer whose result is int32 gets the sums themselves; its rows must have grids of their own.
#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "cpu/lowering/coded_result.hpp"
#include "cpu/lowering/coded_weights.hpp"
#include "cpu/lowering/row_product.hpp"

namespace tachy::cpu {

/// How one kernel would run a product, exactly.
struct CodedMethod {
  CodedProductKernel kernel;
  Grid input;  ///< What the layer's input lies on.
  Grid rows;   ///< What the kernel must be given.
  bool in_runs = false;

  /// `nullopt` unless the kernel suits the types and no sum can overflow in it. With `own_grids`
  /// each row has a uint8 grid of its own, and `input` does not count.
  static std::optional<CodedMethod> find(const CodedProductKernel& kernel,
                                         const WeightProofs& proofs, const Graph& graph,
                                         const Filters& filters, const Grid& input,
                                         bool own_grids = false);

  [[nodiscard]] StepTypes types() const;
};

class CodedRowProduct {
 public:
  using Weighted = RowProduct::Weighted;

  struct Rows {
    std::int64_t count;
    std::int64_t fresh_bytes;      ///< The input that a row adds to what its neighbours read.
    std::int64_t joined_taps = 1;  ///< So many taps lie side by side behind one pointer.
  };

  CodedRowProduct(StepBuilder& step, const KernelSet& kernels, const CodedMethod& method,
                  const Graph& graph, const std::vector<Weighted>& layers, const Rows& rows);

  [[nodiscard]] static double cycles(const KernelSet& kernels, const CodedMethod& method,
                                     const Graph& graph, const Weighted& weighted,
                                     std::int64_t rows, std::int64_t joined_taps = 1);

  [[nodiscard]] std::int64_t longest_block() const { return schedule_.longest_block(); }

  /// `point(rows, table, thread)` fills the pointers of a block as `[tap][row]`, and leaves the
  /// rows' grids in `row_grids` if that is given.
  template <class Point>
  void run(const Frame& frame, const Point& point, const Scratch* row_grids = nullptr) const {
    Targets targets;
    bind(targets, frame);
    // Pointing may mean converting, so a thread that stays with a block does not do it again.
    const auto pointed = [&](int thread) -> auto& {
      return *frame.at<std::int64_t>(pointed_, thread);
    };
    for (int thread = 0; thread < frame.pool().size(); ++thread) pointed(thread) = -1;
    frame.pool().parallel_for(schedule_.tasks(), [&](std::int64_t task, int thread) {
      const Range rows = schedule_.rows(task);
      const bool is_warm = pointed(thread) >= 0 && schedule_.keeps_weights();
      if (std::exchange(pointed(thread), rows.first) != rows.first) {
        point(rows, frame.at<const std::byte*>(tables_, thread), thread);
        if (method_.kernel.is_matrix()) find_strips(frame, rows.count, thread);
      }
      multiply(frame, task, thread, targets,
               row_grids != nullptr ? frame.at<RowGrid>(*row_grids, thread) : nullptr, is_warm);
    });
  }

 private:
  using Targets = std::array<CodedTarget, RowProduct::most_layers>;

  struct Panel {
    Address weights;
    std::size_t layer;
    std::int64_t byte_offset;  ///< Of its group's channels in a row.
    std::int64_t first_column;
    std::int64_t columns;
  };

  void bind(Targets& targets, const Frame& frame) const;
  void find_strips(const Frame& frame, std::int64_t rows, int thread) const;
  void multiply(const Frame& frame, std::int64_t task, int thread, const Targets& targets,
                const RowGrid* row_grids, bool is_warm) const;

  void store_sums(const Frame& frame, const CodedProduct& product, const Panel& panel,
                  std::int64_t first_row, const RowGrid* row_grids) const;

  const CodedKernels* kernels_;
  CodedMethod method_;
  std::int64_t taps_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t panel_bytes_ = 0;
  std::int64_t chunk_rows_ = 0;
  std::int64_t copy_stride_ = 0;
  std::vector<Panel> panels_;
  std::vector<CodedResult> results_;
  std::optional<CodedMatrix> integer_result_;
  std::vector<Address> weight_sums_;
  RowSchedule schedule_;
  Scratch tables_;
  Scratch sums_;
  Scratch pointed_;
  Scratch strips_;  ///< For a matrix unit, as is the next.
  Scratch copies_;
};

}  // namespace tachy::cpu
