#pragma once

#include "ledger/ledger.hpp"
#include "passes/stages.hpp"
#include "runtime/backend.hpp"
#include "runtime/plan.hpp"

namespace tachy {

/// A row for each step, in their order, then one for each layer of the sequel, if there is
/// one, and for each product that never runs.
Ledger ledger_of(const Plan& plan, const Backend& backend, const passes::Sequel* sequel = nullptr);

}  // namespace tachy
