#include "measure/lineup.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

namespace tachy {
namespace {

/// The cost formula is trusted not to be off by more than this factor.
constexpr double hopeless_factor = 2;

constexpr double never = std::numeric_limits<double>::infinity();

/// Marks the layers of `choice`, unless one of them is marked already.
bool take_layers(const Choice& choice, std::vector<bool>& taken) {
  if (std::ranges::any_of(choice.layers, [&](std::size_t layer) { return taken[layer]; })) {
    return false;
  }
  for (const std::size_t layer : choice.layers) taken[layer] = true;
  return true;
}

Lineup contenders_among(const Candidates& candidates, const Lineup& incumbents) {
  std::vector<double> cheapest_alone(candidates.size(), never);
  for (std::size_t layer = 0; layer < candidates.size(); ++layer) {
    for (const Choice& choice : candidates[layer]) {
      if (choice.layers.size() != 1) continue;
      cheapest_alone[layer] = std::min(cheapest_alone[layer], choice.proposal.cycles);
    }
  }
  const std::set<const Choice*> known(incumbents.begin(), incumbents.end());
  Lineup contenders;
  for (const std::vector<Choice>& choices : candidates) {
    for (const Choice& choice : choices) {
      double separately = 0;
      for (const std::size_t layer : choice.layers) separately += cheapest_alone[layer];
      if (!known.contains(&choice) && choice.proposal.cycles <= hopeless_factor * separately) {
        contenders.push_back(&choice);
      }
    }
  }
  return contenders;
}

}  // namespace

std::vector<Lineup> schedule_heats(const Candidates& candidates, const Lineup& incumbents) {
  std::vector<Lineup> heats;
  for (Lineup waiting = contenders_among(candidates, incumbents); !waiting.empty();) {
    std::vector<bool> taken(candidates.size());
    Lineup& heat = heats.emplace_back();
    Lineup rest;
    for (const Choice* choice : waiting) {
      (take_layers(*choice, taken) ? heat : rest).push_back(choice);
    }
    waiting = std::move(rest);
  }
  return heats;
}

Lineup fastest_lineup(const Candidates& candidates, const std::map<const Choice*, double>& times,
                      const std::vector<double>& untimed) {
  // What a layer adds to the best time of those after it. A candidate that covers some of them is
  // credited with what they would have added, which finds the best way to cut up a chain.
  std::vector<double> added = untimed;
  std::vector<std::multimap<double, const Choice*>> ranking(candidates.size());
  for (std::size_t layer = candidates.size(); layer-- > 0;) {
    for (const Choice& choice : candidates[layer]) {
      const auto timed = times.find(&choice);
      if (timed == times.end()) continue;
      double time = timed->second;
      for (const std::size_t other : choice.proposal.also_covers) time -= added[other];
      ranking[layer].emplace(time, &choice);
    }
    if (!ranking[layer].empty()) added[layer] = ranking[layer].begin()->first;
  }

  Lineup lineup;
  std::vector<bool> taken(candidates.size());
  for (const auto& ranked : ranking) {
    for (const auto& [time, choice] : ranked) {
      if (take_layers(*choice, taken)) lineup.push_back(choice);
    }
  }
  return lineup;
}

std::vector<Change> changes_between(const Lineup& before, const Lineup& after,
                                    std::size_t layer_count) {
  // Layers that a choice of either lineup covers together get the same label.
  std::vector<std::size_t> labels(layer_count);
  std::iota(labels.begin(), labels.end(), 0);
  for (const Lineup* lineup : {&before, &after}) {
    for (const Choice* choice : *lineup) {
      for (const std::size_t other : choice->proposal.also_covers) {
        const std::size_t old_label = labels[other];
        const std::size_t new_label = labels[choice->layers.front()];
        std::ranges::replace(labels, old_label, new_label);
      }
    }
  }

  std::vector<Change> changes(layer_count);
  for (std::size_t layer = 0; layer < layer_count; ++layer) {
    changes[labels[layer]].layers.push_back(layer);
  }
  for (const Choice* choice : before) changes[labels[choice->layers[0]]].before.push_back(choice);
  for (const Choice* choice : after) changes[labels[choice->layers[0]]].after.push_back(choice);
  std::erase_if(changes, [](const Change& change) { return change.before == change.after; });
  return changes;
}

}  // namespace tachy
