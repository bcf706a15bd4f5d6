#pragma once

#include "ledger/ledger.hpp"
#include "runtime/backend.hpp"
#include "runtime/plan.hpp"

namespace tachy {

/// A row for each step, in their order, and then one for each product that never runs.
Ledger ledger_of(const Plan& plan, const Backend& backend);

}  // namespace tachy
