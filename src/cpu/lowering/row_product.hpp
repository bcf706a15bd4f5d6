// Rows times constant weights, cut into tasks: what every direct convolution and matrix product
// shares. They differ only in how they point to a block of rows.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "cpu/lowering/cost.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "cpu/lowering/panels.hpp"
#include "cpu/lowering/row_schedule.hpp"

namespace tachy::cpu {

/// The pointers of consecutive rows of a matrix.
template <class Element>
void point_to_rows(const Element** table, const std::type_identity_t<Element>* first,
                   std::int64_t stride, std::int64_t count) {
  for (std::int64_t row = 0; row < count; ++row) table[row] = first + row * stride;
}

/// Runs `product`'s rows against `columns` columns of consecutive panels, from its `panel` on. Its
/// `next_panel` is what follows the last of them.
void multiply_panels(const ProductKernel& tile, PanelProduct product, std::int64_t columns,
                     const Destination& to);

/// `count` rows of a matrix times `columns` columns of consecutive panels that are in cache, a
/// short block at a time.
void multiply_rows(const ProductKernel& tile, const float* rows, std::int64_t stride,
                   std::int64_t count, std::int64_t depth, const float* panels,
                   std::int64_t columns, const Destination& to, std::int64_t first_row);

class RowProduct {
 public:
  /// Several layers can share their rows, as the projections before attention do.
  static constexpr std::size_t most_layers = 4;

  struct Weighted {
    const Layer* layer;
    Filters filters;
  };

  /// `fresh_floats` is how many input values a row adds to those that its neighbours read.
  RowProduct(StepBuilder& step, const KernelSet& kernels, const ProductKernel& tile,
             const Graph& graph, const std::vector<Weighted>& layers, std::int64_t rows,
             std::int64_t fresh_floats);

  [[nodiscard]] static double cycles(const KernelSet& kernels, const ProductKernel& tile,
                                     const Graph& graph, const Weighted& weighted,
                                     std::int64_t rows);

  [[nodiscard]] std::int64_t longest_block() const { return schedule_.longest_block(); }

  /// `point(rows, table, thread)` fills the pointers of a block, as PanelProduct has them.
  template <class Point>
  void run(const Frame& frame, const Point& point, const std::int32_t* gather = nullptr) const {
    std::array<Target, most_layers> targets;
    for (std::size_t index = 0; index < results_.size(); ++index) {
      results_[index].bind(targets[index], frame);
    }
    frame.pool().parallel_for(schedule_.tasks(), [&](std::int64_t task, int thread) {
      const Range rows = schedule_.rows(task);
      const auto** table = frame.at<const float*>(tables_, thread);
      point(rows, table, thread);
      multiply(frame, task, {.rows = table, .row_count = rows.count, .gather = gather}, targets);
    });
  }

 private:
  struct Panel {
    Address weights;
    std::size_t layer;
    std::int64_t offset;  ///< Of its group's channels in a row.
    std::int64_t first_column;
    std::int64_t columns;
  };

  void multiply(const Frame& frame, std::int64_t task, PanelProduct product,
                const std::array<Target, most_layers>& targets) const;

  ProductKernel tile_;
  std::int64_t taps_;
  std::int64_t channels_;
  std::vector<Panel> panels_;
  std::vector<Result> results_;
  RowSchedule schedule_;
  Scratch tables_;
};

}  // namespace tachy::cpu
