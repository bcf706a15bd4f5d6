// The part of tuning that needs no clock: what to time together, and what to make of the times.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "runtime/selection.hpp"

namespace tachy {

/// Candidates that share no layer, so that one plan can hold them all.
using Lineup = std::vector<const Choice*>;

/// As few lineups as greed finds that hold each candidate once, but for the `incumbents` and those
/// that the cost formula puts hopelessly behind.
std::vector<Lineup> schedule_heats(const Candidates& candidates, const Lineup& incumbents);

/// The timed candidates that together take the least time. `untimed` gives the time of each layer
/// when none of them runs it.
Lineup fastest_lineup(const Candidates& candidates, const std::map<const Choice*, double>& times,
                      const std::vector<double>& untimed);

/// Layers that two lineups run differently, and that can change from one to the other by
/// themselves.
struct Change {
  std::vector<std::size_t> layers;
  Lineup before;
  Lineup after;
};

std::vector<Change> changes_between(const Lineup& before, const Lineup& after,
                                    std::size_t layer_count);

}  // namespace tachy
