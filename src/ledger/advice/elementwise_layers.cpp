// Element-wise layers that make a pass over memory of their own.
#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {

Findings on_elementwise_layers(const Evidence& evidence) {
  const Selection rows = evidence.select(RowKind::elementwise);
  if (rows.indices.empty() || !evidence.matters(rows.cost_ms)) return {};
  return {{.rule = "unfused-elementwise",
           .layers = evidence.names(rows.indices),
           .message = fmt::format("Element-wise work makes its own pass over memory in {}{}.",
                                  count_of(rows.count(), "layer"), evidence.cost_clause(rows)),
           .next_step = "It fuses where it directly follows a convolution or matrix product whose "
                        "result nothing else reads. Move it there, or out of the model.",
           .saving_ms = rows.cost_ms}};
}

}  // namespace tachy::advice
