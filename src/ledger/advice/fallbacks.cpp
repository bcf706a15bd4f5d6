// Layers that a DLA leaves to the GPU.
#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "ledger/advice/rules.hpp"

namespace tachy::advice {
namespace {

/// A rough figure from one study of YOLO11n in INT8 on AGX Orin
/// (IntelligentSystemsLabUTV/yolo11_dla): 13.07 ms in four parts, so with seven hand-overs,
/// and 4.17 ms when rewritten to stay on the DLA.
constexpr double hand_over_ms = (13.07 - 4.17) / 7;

}  // namespace

Findings on_fallbacks(const Evidence& evidence) {
  if (evidence.device.processor != "dla" && !evidence.is_timed()) return {};
  const auto& all = evidence.ledger.rows;
  const Selection rows =
      evidence.select([&](std::size_t row) { return all[row].fallback.has_value(); });
  if (rows.indices.empty()) return {};

  std::map<std::string, std::int64_t> by_rule;
  for (const std::size_t row : rows.indices) ++by_rule[all[row].fallback.value_or(Fallback{}).rule];
  std::string rules;
  for (const auto& [rule, count] : by_rule) {
    rules += fmt::format("{}{} {}", rules.empty() ? "" : ", ", rule, count);
  }
  // Only a vendor's report has both times and fallbacks, and then they are facts.
  std::string message =
      evidence.is_timed() ? fmt::format("The DLA leaves {} to the GPU{}",
                                        count_of(rows.count(), "layer"), evidence.cost_clause(rows))
                          : fmt::format("The DLA likely leaves {} to the GPU ({})",
                                        count_of(rows.count(), "layer"), rules);
  std::optional<double> saving;
  if (evidence.is_timed()) saving = evidence.select(RowKind::conversion).cost_ms;
  if (const std::optional<DlaSplit>& split = evidence.ledger.dla; split && split->hand_overs > 0) {
    message += fmt::format(", which makes at least {}, each with a change of layout and a wait",
                           count_of(split->hand_overs, "hand-over"));
    saving = hand_over_ms * static_cast<double>(split->hand_overs);
    if (const std::optional<double> latency = evidence.roofline.latency_ms) {
      saving = std::min(*saving, std::max(*latency - evidence.roofline.floor_ms.value_or(0), 0.0));
    }
  }
  return {{.rule = "fallbacks",
           .layers = evidence.names(rows.indices),
           .message = message + '.',
           .next_step = "Cut the model before its decoding head, replace attention and other such "
                        "layers with convolutions, and keep tensors 4-D; or stay on the GPU.",
           .saving_ms = saving}};
}

}  // namespace tachy::advice
