// Batch norms that were not folded into a convolution, where they would be free.
#include <algorithm>

#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {

Findings on_batch_norms(const Evidence& evidence) {
  const Selection rows = evidence.select(RowKind::batch_norm);
  if (rows.indices.empty()) return {};
  const std::int64_t norms =
      rows.count() - std::ranges::count(evidence.ledger.rows, true, &LedgerRow::is_second_half);
  return {{.rule = "unfused-batch-norms",
           .layers = evidence.names(rows.indices),
           .message = fmt::format("{} stayed unfolded, in {}{}.", count_of(norms, "batch norm"),
                                  count_of(rows.count(), "layer"), evidence.cost_clause(rows)),
           .next_step = "Fold them into the weights before export. A batch norm folds only if it "
                        "directly follows a convolution whose result nothing else reads.",
           .saving_ms = rows.cost_ms}};
}

}  // namespace tachy::advice
