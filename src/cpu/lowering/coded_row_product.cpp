#include "cpu/lowering/coded_row_product.hpp"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "cpu/lowering/codes.hpp"

namespace tachy::cpu {

std::optional<CodedMethod> CodedMethod::find(const CodedProductKernel& kernel,
                                             const WeightProofs& proofs, const Graph& graph,
                                             const Filters& filters, const Grid& input,
                                             bool own_grids) {
  const DataType weights = graph.type(filters.value).type;
  const DataType multiplied = weight_type(kernel.arithmetic);
  if (weights == DataType::float16 || multiplied == DataType::float16) {
    if (weights != multiplied || own_grids) return std::nullopt;
    const bool native = kernel.arithmetic == Arithmetic::halves;
    return CodedMethod{kernel, input, native ? Grid{DataType::float16} : Grid{}, native};
  }
  if (filters.narrow->scales.empty() || (kernel.is_matrix() && filters.groups > 1))
    return std::nullopt;

  // No zero lets a sum reach further than one at the end of the codes.
  const Grid codes = own_grids ? Grid{DataType::uint8} : input;
  const bool bytes = codes.code == DataType::uint8;
  if (multiplied == DataType::int8 && (weights != multiplied || !bytes)) return std::nullopt;
  const bool fits = proofs.sums_stay_below(int32_limit, graph, filters, codes);
  if (multiplied == DataType::int8) {
    const bool saturates = kernel.arithmetic == Arithmetic::pair_safe_bytes &&
                           !proofs.bounds(graph, filters).pair_safe;
    if (!fits || saturates) return std::nullopt;
    return CodedMethod{kernel, codes, codes};
  }
  if (!fits && (own_grids || !proofs.bounds(graph, filters).is_run_safe(codes))) {
    return std::nullopt;
  }
  return CodedMethod{kernel, codes, {DataType::int16, codes.scale}, !fits};
}

StepTypes CodedMethod::types() const {
  if (rows.is_integer()) {
    return {precision_type(input), precision_type(rows), DataType::int32, unit_of(kernel)};
  }
  return {DataType::float16, rows.code, rows.code};
}

CodedRowProduct::CodedRowProduct(StepBuilder& step, const KernelSet& kernels,
                                 const CodedMethod& method, const Graph& graph,
                                 const std::vector<Weighted>& layers, const Rows& rows)
    : kernels_(kernels.coded), method_(method) {
  const CodedProductKernel& tile = method.kernel;
  const std::int64_t multiplied_rows = round_up(rows.count, tile.is_matrix() ? matrix_size : 1);
  std::int64_t result_bytes = 0;
  for (const auto& [layer, filters] : layers) {
    const CodedPanels layout(filters, tile);
    taps_ = filters.taps / rows.joined_taps;
    steps_ = layout.steps * rows.joined_taps;
    panel_bytes_ = layout.panel_bytes();
    Address weights = layout.pack_all(step);
    for (std::int64_t group = 0; group < filters.groups; ++group) {
      for (std::int64_t column = 0; column < filters.columns; column += tile.columns) {
        panels_.push_back({weights, results_.size(), group * layout.steps * step_bytes,
                           group * filters.columns + column,
                           std::min<std::int64_t>(tile.columns, filters.columns - column)});
        weights.byte_offset += panel_bytes_;
      }
    }
    weight_sums_.push_back(weights);
    if (const ValueId result = layer->main().outputs[0]; is_float32(graph, result)) {
      results_.emplace_back(step, kernels, graph, *layer, filters, method.input.scale);
    } else {
      const std::size_t rank = graph.shape(result).size();
      integer_result_ = CodedMatrix::write(
          step, graph, result,
          filters.depth_first ? Layout::rows(row_major_order(rank)) : Layout::pixels(rank));
    }
    result_bytes +=
        filters.groups * filters.columns * code_bytes(graph.values[layer->outputs()[0]].grid);
    step.count_macs(checked_multiply(multiplied_rows, layout.count() * layout.panel_weights()));
  }
  step.declare(method.types());

  const std::int64_t panels = std::ssize(panels_);
  // An odd number of cache lines keeps a square's rows out of each other's sets.
  copy_stride_ = ((divide_up(taps_ * steps_, matrix_size) + 1) | 1) * square_bytes;
  // About a quarter of a matrix unit's rows are copies, which take their place in the cache too.
  const std::int64_t fresh_bytes =
      std::max(rows.fresh_bytes, tile.is_matrix() ? copy_stride_ / 4 : 0);
  schedule_ = {{rows.count, tile.rows, panels, panels * panel_bytes_, fresh_bytes, result_bytes,
                product_cycles(kernels, tile, rows.count, taps_ * steps_, panels * tile.columns)},
               step.threads()};
  const std::int64_t sum_bytes = tile.columns * float_bytes;
  chunk_rows_ = first_level_budget * 3 / 4 / sum_bytes / tile.rows * tile.rows;
  tables_ = step.thread_scratch(longest_block() * taps_ * std::int64_t{sizeof(std::byte*)});
  sums_ = step.thread_scratch(chunk_rows_ * sum_bytes);
  pointed_ = step.thread_scratch(sizeof(std::int64_t));
  if (tile.is_matrix()) {
    strips_ =
        step.thread_scratch(longest_block() / matrix_size * taps_ * std::int64_t{sizeof(Strip)});
    copies_ = step.thread_scratch(longest_block() * copy_stride_);
  }
}

void CodedRowProduct::find_strips(const Frame& frame, std::int64_t rows, int thread) const {
  method_.kernel.find_strips({.rows = frame.at<const std::byte*>(tables_, thread),
                              .table_stride = rows,
                              .row_count = rows,
                              .taps = taps_,
                              .steps = steps_,
                              .strips = frame.at<Strip>(strips_, thread)},
                             frame.at<std::byte>(copies_, thread), copy_stride_);
}

double CodedRowProduct::cycles(const KernelSet& kernels, const CodedMethod& method,
                               const Graph& graph, const Weighted& weighted, std::int64_t rows,
                               std::int64_t joined_taps) {
  const auto& [layer, filters] = weighted;
  const CodedPanels layout(filters, method.kernel);
  const double products = product_cycles(kernels, method.kernel, rows, filters.taps * layout.steps,
                                         layout.count() * layout.width) *
                          (method.in_runs ? 1.1 : 1);
  const double strips = method.kernel.is_matrix() ? strip_cycles(rows, filters.taps / joined_taps,
                                                                 layout.steps * joined_taps)
                                                  : 0;
  return with_cold_weights(products, layout.count() * layout.panel_bytes()) + strips +
         CodedResult::cycles(kernels, graph, *layer);
}

void CodedRowProduct::bind(Targets& targets, const Frame& frame) const {
  for (std::size_t index = 0; index < results_.size(); ++index) {
    results_[index].bind(targets[index], frame);
    CodedDestination& to = targets[index].to;
    to.integer_sums &= !method_.in_runs;
    if (to.integer_sums) to.weight_sums = frame.at<std::int32_t>(weight_sums_[index]);
    to.zero = method_.rows.zero - method_.kernel.input_bias;
  }
}

void CodedRowProduct::store_sums(const Frame& frame, const CodedProduct& product,
                                 const Panel& panel, std::int64_t first_row,
                                 const RowGrid* row_grids) const {
  // Unsigned, since the terms may wrap around even though their total does not.
  const auto* weight_sums = frame.at<std::uint32_t>(weight_sums_[0]) + panel.first_column;
  const CodedMatrix result = integer_result_.value_or(CodedMatrix{});
  for (std::int64_t row = 0; row < product.row_count; ++row) {
    const auto zero = static_cast<std::uint32_t>(row_grids[row].zero - method_.kernel.input_bias);
    auto* sums = frame.at<std::uint32_t>(result.address) + (first_row + row) * result.row_stride +
                 panel.first_column;
    std::memcpy(sums, product.sums + row * product.sum_stride,
                static_cast<std::size_t>(panel.columns) * sizeof(*sums));
    for (std::int64_t column = 0; column < panel.columns; ++column)
      sums[column] -= zero * weight_sums[column];
  }
}

void CodedRowProduct::multiply(const Frame& frame, std::int64_t task, int thread,
                               const Targets& targets, const RowGrid* row_grids,
                               bool is_warm) const {
  const CodedProductKernel& tile = method_.kernel;
  const Range rows = schedule_.rows(task);
  const Range part = schedule_.panels(task);
  const std::int64_t chunks = divide_up(rows.count, chunk_rows_);
  const std::int64_t chunk_rows = round_up(divide_up(rows.count, chunks), tile.rows);
  // A matrix unit has no idle moments to fetch what is in the cache already.
  const std::int64_t ahead_bytes = tile.is_matrix() && is_warm ? 0 : panel_bytes_;
  CodedProduct product{.table_stride = rows.count,
                       .taps = taps_,
                       .steps = steps_,
                       .ahead_bytes = ahead_bytes / chunks,
                       .in_runs = method_.in_runs,
                       .sums = frame.at(sums_, thread),
                       .sum_stride = tile.columns,
                       .first_row = rows.first};
  Strip* const strips = tile.is_matrix() ? frame.at<Strip>(strips_, thread) : nullptr;
  const auto** table = frame.at<const std::byte*>(tables_, thread);
  const bool stores_codes =
      plain_code(tile.arithmetic) != DataType::float32 && row_grids == nullptr;
  for (std::int64_t index = part.first; index < part.end(); ++index) {
    const Panel& panel = panels_[index];
    product.byte_offset = panel.byte_offset;
    product.panel = frame.at<std::byte>(panel.weights);
    product.ahead = frame.at<std::byte>(panels_[schedule_.next_panel(task, part, index)].weights);
    const CodedDestination& to = targets[panel.layer].to;
    if (stores_codes && to.is_plain && panel.columns == tile.columns) {
      CodedProduct whole = product;
      whole.rows = table;
      whole.strips = strips;
      whole.row_count = rows.count;
      whole.ahead_bytes = ahead_bytes;
      whole.to = &to;
      whole.first_column = panel.first_column;
      tile.run(whole);
      continue;
    }
    for (std::int64_t row = 0; row < rows.count; row += chunk_rows) {
      product.rows = table + row;
      if (strips != nullptr) product.strips = strips + row / matrix_size * taps_;
      product.row_count = std::min(chunk_rows, rows.count - row);
      tile.run(product);
      product.ahead += product.ahead_bytes;
      if (integer_result_) {
        store_sums(frame, product, panel, rows.first + row, row_grids + row);
        continue;
      }
      kernels_->finish(
          {product.sums, tile.columns, rows.first + row, panel.first_column, product.row_count,
           panel.columns, row_grids != nullptr ? row_grids + row : nullptr},
          to);
    }
  }
}

}  // namespace tachy::cpu
