#include "runtime/executor.hpp"

#include <algorithm>
#include <chrono>
#include <list>
#include <utility>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "base/pages.hpp"
#include "passes/pipeline.hpp"
#include "runtime/plan_ledger.hpp"
#include "runtime/planner.hpp"

namespace tachy {
namespace {

constexpr std::size_t most_cached_plans = 16;
constexpr std::size_t most_waiting_warnings = 64;

struct CachedPlan {
  std::vector<Shape> input_shapes;
  Plan plan;
  std::vector<std::byte*> addresses;  ///< Of each buffer; empty until the weights are packed.
  WeightStore own_weights;            ///< For the constants that these shapes gave rise to.
};

std::byte* address_of(const Tensor& tensor) {
  // Frames do not tell what is read from what is written; plans never write inputs or constants.
  return const_cast<std::byte*>(tensor.bytes().data());
}

}  // namespace

struct Executor::State {
  std::shared_ptr<const CompiledModel> model;
  std::shared_ptr<WeightStore> weights;
  std::shared_ptr<const Backend> backend;
  int threads;
  TacticRules rules;
  bool strict;
  std::vector<std::string> warnings;
  std::unique_ptr<ThreadPool> pool;  ///< Started when first needed.
  std::list<CachedPlan> plans;       ///< The most recently used first.
  std::shared_ptr<std::byte> arena;  ///< One for all plans.
  std::int64_t arena_bytes = -1;

  void warn(std::string warning) {
    if (warnings.size() < most_waiting_warnings) warnings.push_back(std::move(warning));
  }

  void report_on_rules(const Plan& plan) {
    const RuleOutcome& outcome = plan.rule_outcome;
    if (const std::size_t count = outcome.missed_pins.size(); count != 0) {
      const std::string subject = count == 1 ? "1 pin does" : fmt::format("{} pins do", count);
      const std::string list = list_missed_pins(outcome.missed_pins);
      if (strict) fail_invalid("{} not apply, and tactics are strict:{}", subject, list);
      warn(fmt::format("{} not apply, so the session chooses for itself:{}", subject, list));
    }
    const auto lost_its_tactics = [&](const Step& step) {
      return step.tactic == reference_tactic && outcome.restricted_layers.contains(step.layers[0]);
    };
    if (const auto count = std::ranges::count_if(plan.steps, lost_its_tactics); count != 0) {
      warn(fmt::format("the exclusions leave {} layer{} only the reference, which is very slow",
                       count, count == 1 ? "" : "s"));
    }
  }

  template <class Inputs, class ShapeOf = std::identity>
  CachedPlan& plan_for(const Inputs& inputs, const ShapeOf& shape_of = {}) {
    const auto found = std::ranges::find_if(plans, [&](const CachedPlan& cached) {
      return std::ranges::equal(cached.input_shapes, inputs, {}, {}, shape_of);
    });
    if (found != plans.end()) {
      plans.splice(plans.begin(), plans, found);
      return plans.front();
    }
    std::vector<Shape> shapes(inputs.size());
    std::ranges::transform(inputs, shapes.begin(), shape_of);
    Plan plan = make_plan(passes::specialize(model->graph, shapes), *backend, threads, rules);
    report_on_rules(plan);
    if (plans.size() == most_cached_plans) plans.pop_back();
    CachedPlan& cached = plans.emplace_front();
    cached.input_shapes = std::move(shapes);
    cached.plan = std::move(plan);
    return cached;
  }

  std::byte* pack(CachedPlan& cached, const Buffer& buffer) const {
    const Tensor& plain = cached.plan.graph.values[buffer.value].constant;
    const auto& stored = model->graph.values;
    const bool in_engine = buffer.value < stored.size() && stored[buffer.value].constant &&
                           address_of(stored[buffer.value].constant) == address_of(plain);
    WeightStore& store = in_engine ? *weights : cached.own_weights;
    return store.find_or_pack(buffer.value, buffer.packing, buffer.bytes, [&](std::byte* packed) {
      buffer.packer(plain, packed, *pool);
      if (model->file) model->file->release(plain.bytes());
    });
  }

  void prepare(CachedPlan& cached) {
    if (!pool) pool = std::make_unique<ThreadPool>(threads);
    const Plan& plan = cached.plan;
    if (plan.arena_bytes > arena_bytes) {
      arena = allocate_pages(static_cast<std::size_t>(plan.arena_bytes));
      arena_bytes = plan.arena_bytes;
    }
    if (!cached.addresses.empty()) return;

    const FloatMode mode(FloatMode::Denormals::flush);  // as on the workers
    std::vector<std::byte*> addresses;
    for (const Buffer& buffer : plan.buffers) {
      std::byte* address = nullptr;
      if (buffer.kind == Buffer::Kind::packed) address = pack(cached, buffer);
      if (buffer.kind == Buffer::Kind::constant) {
        address = address_of(plan.graph.values[buffer.value].constant);
      }
      addresses.push_back(address);
    }
    // The system maps the neighbours of each page that is read, too.
    if (model->file) model->file->release(model->file->bytes());
    cached.addresses = std::move(addresses);
  }

  template <class AfterStep>
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const AfterStep& after_step) {
    CachedPlan& cached = plan_for(inputs, &Tensor::shape);
    prepare(cached);
    const Plan& plan = cached.plan;
    for (std::size_t id = 0; id < plan.buffers.size(); ++id) {
      const Buffer& buffer = plan.buffers[id];
      const auto position = static_cast<std::size_t>(buffer.position);
      std::byte*& address = cached.addresses[id];
      if (buffer.kind == Buffer::Kind::arena) address = arena.get() + position;
      if (buffer.kind == Buffer::Kind::input) address = address_of(inputs[position]);
      if (buffer.kind == Buffer::Kind::output) address = outputs[position].mutable_bytes().data();
    }

    const FloatMode mode(FloatMode::Denormals::flush);
    const Frame frame(cached.addresses, *pool);
    for (const Step& step : plan.steps) {
      if (step.kernel) {
        const auto where = [&] {
          return step.layers.empty() ? step.tactic : describe(plan.graph.layers[step.layers[0]]);
        };
        with_context(where, [&] { step.kernel(frame); });
      }
      after_step();
    }
  }
};

Executor::Executor(std::shared_ptr<const CompiledModel> model, std::shared_ptr<WeightStore> weights,
                   std::shared_ptr<const Backend> backend, int threads, const TacticPolicy& policy)
    : state_(std::make_unique<State>(State{.model = std::move(model),
                                           .weights = std::move(weights),
                                           .backend = std::move(backend),
                                           .threads = threads,
                                           .strict = policy.strict})) {
  state_->rules = state_->model->tactics;
  state_->rules.exclusions.insert(policy.exclusions.begin(), policy.exclusions.end());
}

Executor::~Executor() = default;

void Executor::prepare(std::span<const Shape> input_shapes) {
  state_->prepare(state_->plan_for(input_shapes));
}

std::vector<TensorType> Executor::output_types(std::span<const Shape> input_shapes) {
  const Graph& graph = state_->plan_for(input_shapes).plan.graph;
  std::vector<TensorType> types;
  types.reserve(graph.outputs.size());
  for (const GraphPort& port : graph.outputs) types.push_back(graph.type(port.value));
  return types;
}

void Executor::run(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  state_->run(inputs, outputs, [] {});
}

std::vector<double> Executor::run_timed(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  CachedPlan& cached = state_->plan_for(inputs, &Tensor::shape);
  state_->prepare(cached);
  std::vector<double> times;
  times.reserve(cached.plan.steps.size());
  auto before = std::chrono::steady_clock::now();
  state_->run(inputs, outputs, [&] {
    const auto now = std::chrono::steady_clock::now();
    times.push_back(std::chrono::duration<double, std::milli>(now - before).count());
    before = now;
  });
  return times;
}

Ledger Executor::ledger(std::span<const Shape> input_shapes) {
  return ledger_of(state_->plan_for(input_shapes).plan, *state_->backend);
}

const Plan& Executor::plan(std::span<const Shape> input_shapes) {
  return state_->plan_for(input_shapes).plan;
}

std::vector<std::string> Executor::take_warnings() { return std::exchange(state_->warnings, {}); }

}  // namespace tachy
