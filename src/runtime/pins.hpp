// Pins and exclusions act by taking candidates away, so the cost formula needs to know of neither.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/tactic_rules.hpp"
#include "runtime/selection.hpp"

namespace tachy {

/// Whether a shell pattern matches the name of a tactic, with or without its instruction set.
bool matches_tactic(const std::string& pattern, std::string_view tactic);

/// The key that pins a layer here, under the name of its result.
PinKey pin_key(const Graph& graph, const Layer& layer, const Backend& backend);

/// A layer that has pins, and does not run as they say.
struct MissedPin {
  PinKey key;  ///< The engine has none with this key if its pins are for other shapes or hardware.
  std::string reason;
};

/// What of the rules the user should hear about.
struct RuleOutcome {
  std::vector<MissedPin> missed_pins;
  std::set<std::size_t> restricted_layers;  ///< Those that lost a candidate to an exclusion.
};

/// Leaves each pinned layer its pinned candidate alone, and no layer an excluded one or one that
/// would swallow a pinned layer. Of two pins that claim a layer, the earlier layer's wins.
RuleOutcome apply_rules(const TacticRules& rules, const Graph& graph, const Backend& backend,
                        Candidates& candidates);

/// The first few, each on a line of its own that starts with a line break.
std::string list_missed_pins(const std::vector<MissedPin>& missed);

}  // namespace tachy
