// Steps that only change a tensor's layout or precision.
#include <algorithm>

#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {
namespace {

/// A user chooses the layers' precisions, but their layouts are the compiler's choice.
bool joins_two_precisions(const std::vector<LedgerRow>& rows, std::size_t index) {
  const auto computes = [](const LedgerRow& row) {
    return row.kind != RowKind::conversion && row.kind != RowKind::view;
  };
  const auto here = rows.begin() + static_cast<std::ptrdiff_t>(index);
  const auto before = std::find_if(std::make_reverse_iterator(here), rows.rend(), computes);
  const auto after = std::find_if(here, rows.end(), computes);
  return before != rows.rend() && after != rows.end() && bits_of(before->precision) &&
         bits_of(after->precision) && before->precision != after->precision;
}

}  // namespace

Findings on_conversions(const Evidence& evidence) {
  const Selection rows = evidence.select(RowKind::conversion);
  if (rows.indices.empty() || !evidence.matters(rows.cost_ms)) return {};
  const auto& all = evidence.ledger.rows;
  const Selection avoidable = evidence.select([&](std::size_t row) {
    return all[row].kind == RowKind::conversion && joins_two_precisions(all, row);
  });
  return {{.rule = "conversions",
           .layers = evidence.names(rows.indices),
           .message = fmt::format("There is no arithmetic in {} of layout or precision{}.",
                                  count_of(rows.count(), "conversion"), evidence.cost_clause(rows)),
           .next_step = "Give neighbouring layers one precision, let plugins take the network's "
                        "own, and move transposes at the inputs and outputs out of the model.",
           .saving_ms = avoidable.cost_ms}};
}

}  // namespace tachy::advice
