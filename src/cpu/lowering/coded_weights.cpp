#include "cpu/lowering/coded_weights.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include <fmt/core.h>

#include "base/arithmetic.hpp"

namespace tachy::cpu {
namespace {

static_assert(2 * run_steps == run_weights);

template <class Code, int PerStep>
void scatter_filter(std::span<const std::int16_t> filter, std::byte* target, std::int64_t stride) {
  for (std::size_t at = 0; at < filter.size(); at += PerStep, target += stride) {
    std::array<Code, PerStep> step{};
    std::ranges::transform(filter.subspan(at, PerStep), step.begin(),
                           [](std::int16_t weight) { return static_cast<Code>(weight); });
    std::memcpy(target, step.data(), sizeof step);
  }
}

}  // namespace

CodedPanels::CodedPanels(const Filters& of, const CodedProductKernel& kernel)
    : filters(of),
      width(kernel.columns),
      weight_bytes(weight_type(kernel.arithmetic) == DataType::int8 ? 1 : 2),
      per_step(kernel.arithmetic == Arithmetic::widened_halves ? 1 : step_bytes / weight_bytes),
      steps(divide_up(of.channels, per_step)),
      depth(round_up(of.taps * steps, kernel.is_matrix() ? matrix_size : 1)) {}

std::int64_t CodedPanels::count() const {
  return filters.groups * divide_up(filters.columns, width);
}

std::int64_t CodedPanels::panel_weights() const { return depth * per_step * width; }

void CodedPanels::pack(const Tensor& codes, std::int64_t index, std::byte* panel,
                       std::int32_t* sums) const {
  const std::int64_t per_group = divide_up(filters.columns, width);
  const std::int64_t first = index % per_group * width;
  const std::int64_t column_bytes = per_step * weight_bytes;
  auto scatter = scatter_filter<std::int8_t, 4>;
  if (per_step < 4) {
    scatter = per_step == 2 ? scatter_filter<std::int16_t, 2> : scatter_filter<std::int16_t, 1>;
  }
  std::vector<std::int16_t> filter(filters.taps * steps * per_step);
  for (std::int64_t lane = 0; lane < std::min(width, filters.columns - first); ++lane) {
    const std::int64_t column = index / per_group * filters.columns + first + lane;
    gather_filter(codes, filters, column, filter);
    scatter(filter, panel + lane * column_bytes, width * column_bytes);
    // It may wrap around, as the sums that it is taken from do.
    if (sums != nullptr) {
      sums[column] = static_cast<std::int32_t>(std::accumulate(filter.begin(), filter.end(), 0U));
    }
  }
}

Address CodedPanels::pack_all(StepBuilder& step) const {
  const auto packer = [layout = *this](const Tensor& codes, std::byte* packed, ThreadPool& pool) {
    const std::int64_t size = layout.panel_bytes();
    auto* sums = reinterpret_cast<std::int32_t*>(packed + layout.count() * size);
    pool.parallel_for(layout.count(), [&](std::int64_t index, int /*thread*/) {
      layout.pack(codes, index, packed + index * size, sums);
    });
  };
  return step.pack(
      filters.value,
      fmt::format("cpu panels of {} by {} by {} codes of {}, {} groups, {} taps, {} first", depth,
                  width, per_step, weight_bytes, filters.groups, filters.taps,
                  filters.depth_first ? "depth" : "columns"),
      count() * panel_bytes() + filters.groups * filters.columns * step_bytes, packer);
}

}  // namespace tachy::cpu
