// Channel counts that leave lanes of a vector or matrix unit idle.
#include <algorithm>

#include <fmt/core.h>

#include "base/arithmetic.hpp"
#include "ledger/advice/rules.hpp"

namespace tachy::advice {
namespace {

double padding_share(const LedgerRow& row, const Device& device) {
  const Peak* const peak = peak_of(row, device);
  if (!row.channels || peak == nullptr) return 0;
  const auto filled = [](std::int64_t channels, std::int64_t multiple) {
    if (channels == 0) return 1.0;
    return static_cast<double>(channels) / static_cast<double>(round_up(channels, multiple));
  };
  // A picture's channels are not a choice, and first layers have kernels of their own.
  const bool reads_picture = row.channels->inputs <= 4;
  return 1 - filled(row.channels->outputs, peak->multiples.outputs) *
                 (reads_picture ? 1 : filled(row.channels->inputs, peak->multiples.inputs));
}

}  // namespace

Findings on_channels(const Evidence& evidence) {
  const auto& all = evidence.ledger.rows;
  const auto waste = [&](std::size_t row) { return padding_share(all[row], evidence.device); };
  Selection rows = evidence.select([&](std::size_t row) { return waste(row) >= 0.1; });
  if (rows.indices.empty()) return {};
  // Padding costs nothing where a layer waits for memory anyway.
  const auto lost_ms = [&](std::size_t row) {
    const RowRoof& roof = evidence.roofline.rows[row];
    const double product_ms = roof.product_ms.value_or(0);
    if (all[row].executed_macs) return product_ms * waste(row);
    return std::max(product_ms / (1 - waste(row)) - roof.floor_ms.value_or(0), 0.0);
  };
  std::erase_if(rows.indices, [&](std::size_t row) { return lost_ms(row) <= 0; });
  std::ranges::stable_sort(rows.indices, std::greater{}, lost_ms);
  double saving = 0;
  for (const std::size_t row : rows.indices) saving += lost_ms(row);
  if (rows.indices.empty() || !evidence.matters(saving, least_share / 2)) return {};

  const LedgerRow& worst = all[rows.indices.front()];
  const ProductChannels has = worst.channels.value_or(ProductChannels{});
  const ProductChannels unit = peak_of(worst, evidence.device)->multiples;
  const bool is_grouped = has.groups > 1;
  return {
      {.rule = "channels",
       .layers = evidence.names(rows.indices),
       .message = fmt::format(
           "Channel counts do not fill the unit in {}. The worst has {} inputs and {} outputs{}, "
           "so {} of its multiplies are padding.",
           count_of(rows.count(), "layer"), has.inputs, has.outputs,
           is_grouped ? fmt::format(" in each of {} groups", has.groups) : "",
           format_percent(waste(rows.indices.front()))),
       .next_step = fmt::format(
           "{} output channels a multiple of {}{}. Rounding up is free, and down is faster.",
           is_grouped ? "Use fewer groups, or make each group's" : "Make", unit.outputs,
           unit.inputs > 1 ? fmt::format(", and input channels of {}", unit.inputs) : ""),
       .saving_ms = saving}};
}

}  // namespace tachy::advice
