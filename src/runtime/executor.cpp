#include "runtime/executor.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <list>
#include <utility>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "base/pages.hpp"
#include "passes/pipeline.hpp"
#include "runtime/engine_constants.hpp"
#include "runtime/plan_ledger.hpp"
#include "runtime/planner.hpp"
#include "runtime/replay.hpp"
#include "runtime/staged_run.hpp"

namespace tachy {
namespace {

constexpr std::size_t most_cached_plans = 16;
// One run may need many of these: one for each stage, branch and body.
constexpr std::size_t most_cached_later_plans = 128;
constexpr std::size_t most_waiting_warnings = 64;

struct CachedPlan {
  Subgraph subgraph;  ///< What it is a plan of; null for the engine's graph.
  Plan plan;          ///< Of the part that has types.
  std::shared_ptr<const passes::Sequel> sequel;
  std::vector<std::byte*> addresses;     ///< Of each buffer; empty until the weights are packed.
  WeightStore own_weights;               ///< For the constants that these shapes gave rise to.
  std::shared_ptr<const Ledger> ledger;  ///< Made for the first run that is traced.
  std::array<std::optional<Replay>, 2> replays;  ///< On an accelerator: whole, and timed by steps.
};

/// The most recently used first.
using CachedPlans = std::list<CachedPlan>;

template <class Matches>
bool bring_to_front(CachedPlans& plans, const Matches& matches) {
  const auto found = std::ranges::find_if(plans, matches);
  if (found == plans.end()) return false;
  plans.splice(plans.begin(), plans, found);
  return true;
}

std::byte* address_of(const Tensor& tensor) {
  // Frames do not tell what is read from what is written; plans never write inputs or constants.
  return const_cast<std::byte*>(tensor.bytes().data());
}

/// Working memory, one for all plans.
struct Arena {
  std::shared_ptr<std::byte> memory;
  std::int64_t bytes = -1;
};

/// For a run whose steps nobody times.
struct Untimed {
  void operator()(std::optional<double> /*ms*/) const {}
};

}  // namespace

struct Executor::State {
  std::shared_ptr<const CompiledModel> model;
  std::shared_ptr<WeightStore> weights;
  EngineConstants constants{model->graph};
  std::shared_ptr<const Backend> backend;
  int threads;
  TacticRules rules;
  bool strict;
  std::vector<std::string> warnings;
  std::unique_ptr<ThreadPool> pool;  ///< Started when first needed.
  std::shared_ptr<Queue> queue;      ///< The same, if there is an accelerator.
  double device_ms = 0;
  Arena arena;
  Arena device_arena;
  CachedPlans plans;
  CachedPlans later_plans;  ///< Of subgraphs, and of what follows a shape that data decides.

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

  CachedPlan& add_plan(CachedPlans& cache, std::size_t room, Graph graph,
                       const TacticRules& applied) {
    std::optional<passes::Sequel> sequel = passes::split_off_sequel(graph);
    Plan plan = make_plan(std::move(graph), *backend, threads, applied);
    report_on_rules(plan);
    for (const std::string& warning : plan.warnings) warn(warning);
    if (cache.size() == room) cache.pop_back();
    CachedPlan& cached = cache.emplace_front();
    cached.plan = std::move(plan);
    if (sequel) cached.sequel = std::make_shared<const passes::Sequel>(std::move(*sequel));
    return cached;
  }

  template <class Inputs, class ShapeOf = std::identity>
  CachedPlan& plan_for(const Inputs& inputs, const ShapeOf& shape_of = {}) {
    const auto matches = [&](const CachedPlan& cached) {
      const Graph& graph = cached.plan.graph;
      return std::ranges::equal(graph.inputs, inputs,
                                [&](const GraphPort& port, const auto& input) {
                                  return graph.shape(port.value) == std::invoke(shape_of, input);
                                });
    };
    if (bring_to_front(plans, matches)) return plans.front();
    std::vector<Shape> shapes(inputs.size());
    std::ranges::transform(inputs, shapes.begin(), shape_of);
    return add_plan(plans, most_cached_plans, passes::specialize(model->graph, shapes), rules);
  }

  CachedPlan& later_plan_for(const Subgraph& subgraph, std::span<const Tensor> inputs) {
    const auto matches = [&](const CachedPlan& cached) {
      const Graph& graph = cached.plan.graph;
      const auto admits = [&](const GraphPort& port, const Tensor& input) {
        return port.type == input.type() && graph.shape(port.value) == input.shape();
      };
      return cached.subgraph == subgraph && std::ranges::equal(graph.inputs, inputs, admits);
    };
    if (bring_to_front(later_plans, matches)) return later_plans.front();
    std::vector<TensorType> types(inputs.size());
    std::ranges::transform(inputs, types.begin(), type_of);
    // Pins are for shapes that are known before a run.
    CachedPlan& cached =
        add_plan(later_plans, most_cached_later_plans,
                 passes::specialize_subgraph(*subgraph, types), {.exclusions = rules.exclusions});
    cached.subgraph = subgraph;
    return cached;
  }

  /// Sets `read_engine` if it had to read one of the engine's constants.
  std::byte* pack(CachedPlan& cached, const Buffer& buffer, bool& read_engine) const {
    Queue* const device = buffer.space == Space::device ? queue.get() : nullptr;
    const Tensor plain = cached.plan.source_of(buffer);
    const std::optional<ValueId> number = plain ? constants.number_of(plain) : std::nullopt;
    const auto fill = [&](std::byte* packed) {
      buffer.packer(plain, packed, *pool);
      if (!number || !model->file) return;
      model->file->release(plain.bytes());
      read_engine = true;
    };
    if (!number) {
      return cached.own_weights.find_or_pack(buffer.value, buffer.packing, buffer.bytes, fill,
                                             device);
    }
    // The same bytes may be seen under several types.
    const std::string form = fmt::format("{} as {}", format_type(type_of(plain)), buffer.packing);
    return weights->find_or_pack(*number, form, buffer.bytes, fill, device);
  }

  void start_pool() {
    if (!pool) pool = std::make_unique<ThreadPool>(threads);
  }

  void grow(Arena& grown, Space space, std::int64_t bytes) {
    if (bytes <= grown.bytes) return;
    // Recordings hold the old addresses.
    for (CachedPlans* cache : {&plans, &later_plans}) {
      for (CachedPlan& cached : *cache) cached.replays = {};
    }
    grown = {};
    grown = {
        queue ? queue->allocate(space, bytes) : allocate_pages(static_cast<std::size_t>(bytes)),
        bytes};
  }

  void prepare(CachedPlan& cached) {
    start_pool();
    if (!queue) queue = backend->open_queue();
    const Plan& plan = cached.plan;
    grow(arena, Space::host, plan.arena_bytes);
    if (queue) grow(device_arena, Space::device, plan.device_arena_bytes);
    if (!cached.addresses.empty()) return;

    const FloatMode mode(FloatMode::Denormals::flush);  // as on the workers
    std::vector<std::byte*> addresses;
    bool read_engine = false;
    for (const Buffer& buffer : plan.buffers) {
      std::byte* address = nullptr;
      if (buffer.kind == Buffer::Kind::packed) address = pack(cached, buffer, read_engine);
      if (buffer.kind == Buffer::Kind::constant) {
        address = address_of(plan.graph.values[buffer.value].constant);
      }
      addresses.push_back(address);
    }
    // The system maps the neighbours of each page that is read, too.
    if (read_engine) model->file->release(model->file->bytes());
    cached.addresses = std::move(addresses);
  }

  /// `after_step` gets the step's milliseconds if an accelerator's run has measured them.
  template <class AfterStep = Untimed>
  void run_plan(CachedPlan& cached, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                const AfterStep& after_step = {}) {
    prepare(cached);
    const Plan& plan = cached.plan;
    for (std::size_t id = 0; id < plan.buffers.size(); ++id) {
      const Buffer& buffer = plan.buffers[id];
      const auto position = static_cast<std::size_t>(buffer.position);
      std::byte*& address = cached.addresses[id];
      if (buffer.kind == Buffer::Kind::arena) {
        address = (buffer.space == Space::host ? arena : device_arena).memory.get() + position;
      }
      if (buffer.kind == Buffer::Kind::input) address = address_of(inputs[position]);
      if (buffer.kind == Buffer::Kind::output) address = outputs[position].mutable_bytes().data();
    }

    const FloatMode mode(FloatMode::Denormals::flush);
    const Frame frame(cached.addresses, *pool, queue.get());
    if (queue) {
      constexpr bool times_steps = !std::is_same_v<AfterStep, Untimed>;
      std::optional<Replay>& replay = std::get<times_steps ? 1 : 0>(cached.replays);
      if (!replay) replay.emplace(plan, frame, times_steps);
      for (const double ms : replay->run(frame)) after_step(ms);
      device_ms += replay->device_ms();
      return;
    }
    for (const Step& step : plan.steps) {
      run_step(plan, step, frame);
      after_step(std::nullopt);
    }
  }

  void trace_plan(CachedPlan& cached, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  Trace& trace) {
    if (!cached.ledger) {
      cached.ledger =
          std::make_shared<const Ledger>(ledger_of(cached.plan, *backend, cached.sequel.get()));
    }
    trace.hold(cached.ledger);
    const std::span rows(cached.ledger->rows);
    auto row = rows.begin();
    run_plan(cached, inputs, outputs, [&](std::optional<double> ms) {
      row->kind == RowKind::view ? trace.pass(*row) : trace.lap(*row, ms);
      ++row;
    });
    for (const LedgerRow& folded : rows.last(cached.plan.graph.retired.size())) trace.pass(folded);
  }

  /// Runs the part that has types. `results` are the tensors for its first outputs.
  StartedRun start(CachedPlan& cached, std::span<const Tensor> inputs, Trace* trace,
                   std::vector<Tensor> results = {}) {
    const Graph& graph = cached.plan.graph;
    while (results.size() < graph.outputs.size()) {
      const TensorType& type = graph.type(graph.outputs[results.size()].value);
      results.emplace_back(type.type, type.shape);
    }
    if (trace == nullptr) {
      run_plan(cached, inputs, results);
      return {std::move(results), cached.sequel};
    }
    trace_plan(cached, inputs, results, *trace);
    const auto deciding = std::span(cached.ledger->rows).subspan(cached.plan.steps.size());
    return {std::move(results), cached.sequel,
            [trace, deciding](std::size_t index) { trace->lap(deciding[index]); }};
  }

  void run_stages(CachedPlan& cached, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  Trace* trace = nullptr) {
    const auto is_late = [&](std::size_t port) {
      return !cached.plan.graph.values[cached.sequel->outputs[port]].type;
    };
    std::vector<Tensor> typed;
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      if (!is_late(port)) typed.push_back(outputs[port]);
    }
    const std::vector<Tensor> results =
        finish_run(start(cached, inputs, trace, std::move(typed)), inputs,
                   [&](const Subgraph& graph, std::span<const Tensor> arguments) {
                     return start(later_plan_for(graph, arguments), arguments, trace);
                   });
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      if (is_late(port)) outputs[port] = results[port].clone();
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

std::vector<std::optional<TensorType>> Executor::output_types(std::span<const Shape> input_shapes) {
  const CachedPlan& cached = state_->plan_for(input_shapes);
  const Graph& graph = cached.plan.graph;
  std::vector<std::optional<TensorType>> types(state_->model->graph.outputs.size());
  for (std::size_t port = 0; port < types.size(); ++port) {
    const ValueId id = cached.sequel ? cached.sequel->outputs[port] : graph.outputs[port].value;
    types[port] = graph.values[id].type;
  }
  return types;
}

void Executor::run(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  CachedPlan& cached = state_->plan_for(inputs, &Tensor::shape);
  if (cached.sequel) {
    state_->run_stages(cached, inputs, outputs);
  } else {
    state_->run_plan(cached, inputs, outputs);
  }
}

void Executor::run_reusing(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
  std::vector<Shape> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
  const std::vector<std::optional<TensorType>> types = output_types(shapes);
  outputs.resize(types.size());
  for (std::size_t port = 0; port < types.size(); ++port) {
    const std::optional<TensorType>& type = types[port];
    if (type && (!outputs[port] || type_of(outputs[port]) != *type)) {
      outputs[port] = Tensor(type->type, type->shape);
    }
  }
  run(inputs, outputs);
}

void Executor::run_traced(std::span<const Tensor> inputs, std::span<Tensor> outputs, Trace& trace) {
  trace.start();
  CachedPlan& cached = state_->plan_for(inputs, &Tensor::shape);
  if (cached.sequel) {
    state_->run_stages(cached, inputs, outputs, &trace);
  } else {
    state_->trace_plan(cached, inputs, outputs, trace);
  }
}

std::vector<double> Executor::run_timed(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  CachedPlan& cached = state_->plan_for(inputs, &Tensor::shape);
  state_->prepare(cached);
  std::vector<double> times;
  times.reserve(cached.plan.steps.size());
  auto before = std::chrono::steady_clock::now();
  state_->run_plan(cached, inputs, outputs, [&](std::optional<double> ms) {
    const auto now = std::chrono::steady_clock::now();
    times.push_back(ms.value_or(std::chrono::duration<double, std::milli>(now - before).count()));
    before = now;
  });
  return times;
}

std::optional<double> Executor::device_ms() const {
  return state_->queue ? std::optional(state_->device_ms) : std::nullopt;
}

Ledger Executor::ledger(std::span<const Shape> input_shapes) {
  const CachedPlan& cached = state_->plan_for(input_shapes);
  return ledger_of(cached.plan, *state_->backend, cached.sequel.get());
}

const Plan& Executor::plan(std::span<const Shape> input_shapes) {
  return state_->plan_for(input_shapes).plan;
}

ThreadPool& Executor::pool() {
  state_->start_pool();
  return *state_->pool;
}

std::vector<std::string> Executor::take_warnings() { return std::exchange(state_->warnings, {}); }

}  // namespace tachy
