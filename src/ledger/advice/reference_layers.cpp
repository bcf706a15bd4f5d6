// Layers that have no kernel.
#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {

Findings on_reference_layers(const Evidence& evidence) {
  const auto& all = evidence.ledger.rows;
  const Selection rows =
      evidence.select([&](std::size_t row) { return all[row].tactic == reference_tactic; });
  if (rows.indices.empty() || !evidence.matters(rows.cost_ms, least_share / 2)) return {};
  const LedgerRow& worst = all[rows.indices.front()];
  return {{.rule = "reference",
           .layers = evidence.names(rows.indices),
           .message =
               fmt::format("The plain reference code, on one thread, runs {}{}; {} costs most.",
                           count_of(rows.count(), "layer"), evidence.cost_clause(rows), worst.op),
           .next_step = "Export them in float32 and with constant weights, exclude no tactic that "
                        "they need, move them out of the model, or write a plugin.",
           .saving_ms = rows.cost_ms}};
}

}  // namespace tachy::advice
