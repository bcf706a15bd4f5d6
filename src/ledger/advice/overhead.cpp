// Timed steps that neither arithmetic nor memory explains.
#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {

Findings on_overhead(const Evidence& evidence) {
  // Conversions and the reference have rules of their own.
  const Selection rows = evidence.select([&](std::size_t index) {
    const LedgerRow& row = evidence.ledger.rows[index];
    return evidence.roofline.rows[index].bound == Bound::overhead &&
           row.kind != RowKind::conversion && row.tactic != reference_tactic;
  });
  if (rows.indices.empty() || !evidence.matters(rows.cost_ms, 0.1)) return {};
  return {{.rule = "overhead",
           .layers = evidence.names(rows.indices),
           .message = fmt::format("Over ten times the floor is spent on {}{}: too little work to "
                                  "fill the hardware, or to pay for starting it.",
                                  count_of(rows.count(), "layer"), evidence.cost_clause(rows)),
           .next_step = "Run a larger batch, or use fewer and wider layers. The saving is that of "
                        "a batch of two, for each input.",
           .saving_ms = rows.cost_ms.value_or(0) / 2}};
}

}  // namespace tachy::advice
