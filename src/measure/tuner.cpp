#include "measure/tuner.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "measure/lineup.hpp"
#include "measure/stand_in.hpp"
#include "measure/trial.hpp"
#include "passes/pipeline.hpp"
#include "passes/stages.hpp"
#include "runtime/pins.hpp"

namespace tachy {
namespace {

constexpr int heat_turns = 5;
constexpr int final_turns = 13;

/// A challenger must take less than this share of the incumbent's time.
constexpr double clear_win = 0.97;

class Tuner {
 public:
  Tuner(const CompiledModel& model, std::shared_ptr<const Backend> backend, int threads,
        std::span<const Shape> input_shapes, std::function<void(double)> progress)
      : model_(model),
        backend_(std::move(backend)),
        threads_(threads),
        progress_(std::move(progress)),
        rules_(model.tactics),
        graph_(planned_graph(model.graph, input_shapes, *backend_)),
        connections_(graph_),
        candidates_(find_candidates(graph_, connections_, *backend_)) {
    for (const MissedPin& pin : apply_rules(rules_, graph_, *backend_, candidates_).missed_pins) {
      rules_.pins.erase(pin.key);
    }
    for (const Choice& choice : choose_tactics(candidates_)) {
      if (choice.tactic == nullptr) continue;
      const std::vector<Choice>& choices = candidates_[choice.layers.front()];
      defaults_.push_back(&*std::ranges::find(choices, choice.tactic, &Choice::tactic));
    }
    for (const GraphPort& port : graph_.inputs) {
      inputs_.push_back(stand_in_input(port, graph_.shape(port.value)));
    }
  }

  Tuning tune() {
    const std::vector<Lineup> heats = schedule_heats(candidates_, defaults_);
    turns_in_all_ = static_cast<double>(heats.size()) * heat_turns + 2 * final_turns;
    progress_(0);
    Tuning tuning{.pins = rules_for(defaults_).pins};
    if (!heats.empty()) {
      Contestant incumbent = contestant(defaults_);
      const Lineup winners = confirm(incumbent, run_heats(incumbent, heats));
      if (const double ratio = overall_ratio(incumbent, winners); ratio < 1) {
        tuning = {.pins = rules_for(winners).pins, .time_ratio = ratio};
        for (const Change& change : changes_to(winners)) {
          tuning.changed_layers += change.layers.size();
        }
      }
    }
    progress_(1);
    return tuning;
  }

 private:
  static Graph planned_graph(const Graph& stored, std::span<const Shape> input_shapes,
                             const Backend& backend) {
    Graph graph = passes::specialize(stored, input_shapes);
    passes::split_off_sequel(graph);  // Only a run gives it shapes to be tuned for.
    split_epilogues(graph, backend);
    return graph;
  }

  [[nodiscard]] TacticRules rules_for(const Lineup& lineup) const {
    TacticRules rules = rules_;
    // The layers of a branch that these shapes inlined have no name in the engine.
    const std::set<std::string_view> names = layer_names(model_.graph);
    for (const Choice* choice : lineup) {
      if (choice->pinned) continue;
      const PinKey key = pin_key(graph_, graph_.layers[choice->layers.front()], *backend_);
      if (names.contains(key.layer)) rules.pins[key] = choice->tactic->name;
    }
    return rules;
  }

  [[nodiscard]] Contestant contestant(const Lineup& lineup) const {
    return {model_, rules_for(lineup), backend_, threads_, inputs_};
  }

  [[nodiscard]] std::vector<Change> changes_to(const Lineup& lineup) const {
    return changes_between(defaults_, lineup, graph_.layers.size());
  }

  Trial challenge(Contestant& incumbent, const Lineup& lineup, int turns) {
    Contestant challenger = contestant(lineup);
    return {incumbent, challenger, turns, [&] { progress_(turns_done_++ / turns_in_all_); }};
  }

  Lineup run_heats(Contestant& incumbent, const std::vector<Lineup>& heats) {
    // Ratios become times on this one scale, on which they can be added up.
    const LayerTimes scale = incumbent.take_turn();
    std::map<const Choice*, double> times;
    for (const Choice* choice : defaults_) {
      times[choice] = clear_win * time_of(choice->layers, scale);
    }
    for (const Lineup& heat : heats) {
      const Trial trial = challenge(incumbent, heat, heat_turns);
      for (const Choice* choice : heat) {
        times[choice] = trial.ratio(choice->layers) * time_of(choice->layers, scale);
      }
    }
    return fastest_lineup(candidates_, times, scale);
  }

  /// The best of many noisy times is often just the luckiest, so it is measured afresh.
  Lineup confirm(Contestant& incumbent, const Lineup& winners) {
    Lineup confirmed = defaults_;
    const std::vector<Change> changes = changes_to(winners);
    if (changes.empty()) return confirmed;
    const Trial trial = challenge(incumbent, winners, final_turns);
    for (const Change& change : changes) {
      const bool wins_most_turns = trial.ratio(change.layers, 0.75) < 1;
      if (!wins_most_turns || trial.ratio(change.layers) >= clear_win) continue;
      for (const Choice* loser : change.before) std::erase(confirmed, loser);
      confirmed.insert(confirmed.end(), change.after.begin(), change.after.end());
    }
    return confirmed;
  }

  /// A layer can gain at the cost of its neighbours, through the caches or the layout it leaves.
  double overall_ratio(Contestant& incumbent, const Lineup& lineup) {
    if (lineup == defaults_) return 1;
    std::vector<std::size_t> all_layers(graph_.layers.size());
    std::iota(all_layers.begin(), all_layers.end(), 0);
    return challenge(incumbent, lineup, final_turns).ratio(all_layers);
  }

  const CompiledModel& model_;
  std::shared_ptr<const Backend> backend_;
  int threads_;
  std::function<void(double)> progress_;
  TacticRules rules_;
  Graph graph_;
  Connections connections_;
  Candidates candidates_;
  Lineup defaults_;
  std::vector<Tensor> inputs_;
  double turns_done_ = 0;
  double turns_in_all_ = 0;
};

}  // namespace

Tuning tune_tactics(const CompiledModel& model, const std::shared_ptr<const Backend>& backend,
                    int threads, std::span<const Shape> input_shapes,
                    const std::function<void(double)>& progress) {
  Tuning tuning = Tuner(model, backend, threads, input_shapes, progress).tune();
  // A name that only a session's passes made up could not be replayed from a file.
  const std::set<std::string_view> names = layer_names(model.graph);
  std::erase_if(tuning.pins, [&](const auto& pin) { return !names.contains(pin.first.layer); });
  return tuning;
}

}  // namespace tachy
