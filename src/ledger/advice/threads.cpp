// Too few threads for the CPUs, or too many.
#include <algorithm>

#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {
namespace {

/// Sharing out a step and collecting its data again takes about this long.
constexpr double shortest_shared_ms = 0.01;

/// Each further core adds less than its peak, since caches and memory are shared.
constexpr double sharing_efficiency = 0.8;

}  // namespace

Findings on_threads(const Evidence& evidence) {
  if (!evidence.device.cores || !evidence.is_timed()) return {};
  const auto [used, allowed, gain] = *evidence.device.cores;
  Advice advice{.rule = "threads",
                .next_step = fmt::format("Run with --threads {}.", allowed),
                .flags = {"--threads", std::to_string(allowed)}};
  if (used > allowed) {
    advice.message = fmt::format("{} threads share {}, so they wait for each other in every layer.",
                                 used, count_of(allowed, "CPU"));
    return {advice};
  }

  const auto& all = evidence.ledger.rows;
  const Selection rows = evidence.select([&](std::size_t row) {
    return all[row].tactic != reference_tactic && all[row].time_ms > shortest_shared_ms;
  });
  double saving = 0;
  for (const std::size_t row : rows.indices) {
    const double time = all[row].time_ms.value_or(0);
    saving += time - std::max(time / (1 + (gain - 1) * sharing_efficiency), shortest_shared_ms);
  }
  if (used == allowed || !evidence.matters(saving, 0.05)) return {};
  advice.layers = evidence.names(rows.indices);
  advice.message =
      fmt::format("Only {} of {} CPUs ran. All of them have {:.1f} times the peak, so {}.", used,
                  allowed, gain, evidence.forecast(saving));
  advice.saving_ms = saving;
  return {advice};
}

}  // namespace tachy::advice
