// The fewest layers that hold half of the MACs.
#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {

Findings on_dominant_layers(const Evidence& evidence) {
  const auto macs_of = [&](std::size_t row) {
    return evidence.ledger.rows[row].model_macs.value_or(0);
  };
  // A folded product keeps its model MACs, but making it smaller gains nothing.
  std::vector<std::size_t> largest =
      evidence
          .select([&](std::size_t row) {
            return macs_of(row) > 0 && evidence.ledger.rows[row].kind != RowKind::view;
          })
          .indices;
  std::ranges::sort(largest, {}, [&](std::size_t row) { return std::pair(-macs_of(row), row); });
  const std::int64_t products = std::ssize(largest);
  if (products < 2) return {};
  std::int64_t total = 0;
  for (const std::size_t row : largest) total += macs_of(row);

  std::int64_t held = 0;
  std::vector<bool> is_dominant(evidence.ledger.rows.size());
  std::size_t count = 0;
  for (; held < total - held; ++count) {
    held += macs_of(largest[count]);
    is_dominant[largest[count]] = true;
  }
  largest.resize(count);
  const Selection rows = evidence.select([&](std::size_t row) { return is_dominant[row]; });
  const double share = static_cast<double>(held) / static_cast<double>(total);
  return {
      {.rule = "dominant-layers",
       .layers = evidence.names(largest),
       .message = fmt::format("{} of the MACs are in {} of the {} layers that have any{}.",
                              format_percent(share), count, products, evidence.cost_clause(rows)),
       .next_step = "Narrow or prune these first, or move them behind a stride, and retrain. "
                    "The saving is that of halving them.",
       .saving_ms = rows.cost_ms ? std::optional(*rows.cost_ms / 2) : std::nullopt}};
}

}  // namespace tachy::advice
