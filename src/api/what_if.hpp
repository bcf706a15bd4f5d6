#pragma once

#include <optional>

#include "ledger/ledger.hpp"
#include "runtime/backend.hpp"
#include "runtime/plan.hpp"
#include "tachy/engine.hpp"

namespace tachy {

/// The ledger that a float network would have in a narrow precision, with times from the planner's
/// cycles, at the rate that `timed` shows for `plan`. `nullopt` if it cannot be narrowed.
std::optional<Ledger> what_if_narrowed(const Graph& graph, Precision precision,
                                       const Backend& backend, const Plan& plan,
                                       const Ledger& timed);

}  // namespace tachy
