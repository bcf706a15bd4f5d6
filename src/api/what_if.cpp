#include "api/what_if.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "quantize/estimate.hpp"
#include "quantize/quantizer.hpp"
#include "runtime/plan_ledger.hpp"

namespace tachy {
namespace {

/// The planner has no formula for the reference.
bool has_estimate(const Step& step) { return step.tactic != reference_tactic; }

std::optional<Graph> narrowed_with_placeholders(const Graph& graph, Precision precision) {
  const FloatMode ieee(FloatMode::Denormals::keep);
  try {
    const quantize::Quantizer quantizer(graph, {.precision = precision});
    std::vector<std::string> notes;
    return quantizer.narrow(quantizer.placeholders(), notes);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return std::nullopt;
  }
}

}  // namespace

std::optional<Ledger> what_if_narrowed(const Graph& graph, Precision precision,
                                       const Backend& backend, const Plan& plan,
                                       const Ledger& timed) {
  const auto is_narrow = [](const Step& step) { return step.types.has_value(); };
  if (std::ranges::any_of(plan.steps, is_narrow)) return std::nullopt;

  Ledger ledger;
  double ms = 0;
  double cycles = 0;
  for (std::size_t index = 0; index < timed.rows.size(); ++index) {
    if (index < plan.steps.size() && has_estimate(plan.steps[index])) {
      ms += timed.rows[index].time_ms.value_or(0);
      cycles += quantize::estimated_cycles(plan.steps[index]);
    } else {
      ledger.rows.push_back(timed.rows[index]);  // It stays as it is.
    }
  }
  const std::optional<Graph> narrow = narrowed_with_placeholders(graph, precision);
  if (!narrow || cycles == 0) return std::nullopt;

  std::vector<Shape> shapes;
  shapes.reserve(plan.graph.inputs.size());
  for (const GraphPort& port : plan.graph.inputs) shapes.push_back(plan.graph.shape(port.value));
  const Plan other = quantize::trial_plan(*narrow, shapes, backend);
  const std::vector<LedgerRow> rows = ledger_of(other, backend).rows;
  for (std::size_t index = 0; index < other.steps.size(); ++index) {
    if (!has_estimate(other.steps[index])) continue;
    ledger.rows.emplace_back(rows[index]).time_ms =
        quantize::estimated_cycles(other.steps[index]) * ms / cycles;
  }
  return ledger;
}

}  // namespace tachy
