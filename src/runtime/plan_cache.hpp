// The plans of one session. Each is made when its input shapes are first met, and the one that has
// gone unused for longest makes room. Nothing here packs a weight or allocates working memory.
#pragma once

#include <array>
#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/compiled_model.hpp"
#include "passes/stages.hpp"
#include "runtime/backend.hpp"
#include "runtime/plan.hpp"
#include "runtime/replay.hpp"
#include "runtime/weight_store.hpp"

namespace tachy {

/// What a session adds to the rules of its engine.
struct TacticPolicy {
  std::set<std::string> exclusions;
  bool strict = false;  ///< A pin that does not apply is an error, not a warning.
};

/// A plan, and what its runs have left for the next.
struct CachedPlan {
  Subgraph subgraph;  ///< What it is a plan of; null for the engine's graph.
  Plan plan;          ///< Of the part that has types.
  std::shared_ptr<const passes::Sequel> sequel;
  std::vector<std::byte*> addresses;     ///< Of each buffer; empty until the weights are packed.
  WeightStore own_weights;               ///< For the constants that these shapes gave rise to.
  std::shared_ptr<const Ledger> ledger;  ///< Made for the first run that is traced.
  std::array<std::optional<Replay>, 2> replays;  ///< On an accelerator: whole, and timed by steps.
};

/// A plan that it gives stays valid until it is asked for another of that kind.
class PlanCache {
 public:
  PlanCache(std::shared_ptr<const CompiledModel> model, std::shared_ptr<const Backend> backend,
            int threads, const TacticPolicy& policy);

  /// Of the engine's graph. Finding one allocates nothing.
  CachedPlan& plan_for(std::span<const Shape> input_shapes);
  CachedPlan& plan_for(std::span<const Tensor> inputs);

  /// Of a subgraph, or of what follows a shape that data decides.
  CachedPlan& later_plan_for(const Subgraph& subgraph, std::span<const Tensor> inputs);

  /// For when the memory that they recorded has moved.
  void forget_replays();

  /// What planning has had to say since the last call.
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

 private:
  void warn(std::string warning);
  void report_on_rules(const Plan& plan);
  CachedPlan& add_plan(std::list<CachedPlan>& cache, std::size_t room, Graph graph,
                       const TacticRules& applied);
  template <class Inputs, class ShapeOf>
  CachedPlan& find_or_add(const Inputs& inputs, const ShapeOf& shape_of);

  std::shared_ptr<const CompiledModel> model_;
  std::shared_ptr<const Backend> backend_;
  int threads_;
  TacticRules rules_;
  bool strict_;
  std::vector<std::string> warnings_;
  // Both have the most recently used first.
  std::list<CachedPlan> plans_;
  std::list<CachedPlan> later_plans_;
};

}  // namespace tachy
