// Steps that only change a tensor's layout or precision.
#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {

Findings on_conversions(const Evidence& evidence) {
  const Selection rows = evidence.select(RowKind::conversion);
  if (rows.indices.empty() || !evidence.matters(rows.cost_ms)) return {};
  return {{.rule = "conversions",
           .layers = evidence.names(rows.indices),
           .message = fmt::format("There is no arithmetic in {} of layout or precision{}.",
                                  count_of(rows.count(), "conversion"), evidence.cost_clause(rows)),
           .next_step = "Give neighbouring layers one precision, let plugins take the network's "
                        "own, and move transposes at the inputs and outputs out of the model.",
           .saving_ms = rows.cost_ms}};
}

}  // namespace tachy::advice
