#include "runtime/executor.hpp"

#include <chrono>
#include <type_traits>
#include <utility>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "base/memory.hpp"
#include "passes/fixed_inputs.hpp"
#include "runtime/device_tensors.hpp"
#include "runtime/planner.hpp"
#include "runtime/replay.hpp"
#include "runtime/staged_run.hpp"
#include "runtime/weight_store.hpp"

namespace tachy {
namespace {

std::byte* address_of(const Tensor& tensor) {
  // A frame holds only mutable pointers, but no plan writes to an input or a constant.
  return static_cast<std::byte*>(const_cast<void*>(tensor.data()));
}

/// That of its result, if it has one.
const std::string& name_in_any_plan(const Plan& plan, const Step& step) {
  const ValueId result = step.layers.empty()
                             ? step.converted
                             : plan.graph.layers[step.layers.back()].outputs().front();
  return result == no_value ? step.tactic : plan.graph.values[result].name;
}

/// Shared by all plans, and as large as the largest needs.
struct Arena {
  std::shared_ptr<std::byte> memory;
  std::int64_t bytes = -1;
  int underused_runs = 0;  ///< Consecutive runs that needed at most half of it.
};

// An arena that one rare large shape inflated is released, and regrows to what is needed now. The
// page faults of that cost far less than the runs in between.
constexpr int max_underused_runs = 16;
constexpr std::int64_t min_bytes_to_release = 4 << 20;

/// The `after_step` callback of a run that is not timed.
struct Untimed {
  void operator()(std::optional<double> /*ms*/) const {}
};

/// That of a run that nobody waits for.
struct Unawaited : Untimed {};

}  // namespace

struct Executor::State {
  std::shared_ptr<const CompiledModel> model;
  std::shared_ptr<WeightStore> weights;
  EngineConstants constants{model->graph};
  std::shared_ptr<const Backend> backend;
  std::shared_ptr<LazyThreadPool> threads;
  std::shared_ptr<Queue> queue;  ///< Made when first needed, if there is an accelerator.
  double device_ms = 0;
  std::set<std::string> overflowed;
  bool has_enqueued = false;  ///< A run that has not been waited for.
  Arena arena;
  Arena device_arena;
  PlanCache plans;  ///< After the queue, which its recordings must not outlive.

  /// Sets `read_engine` if it had to read one of the engine's constants.
  std::byte* pack(CachedPlan& cached, const Buffer& buffer, bool& read_engine) const {
    Queue* const device = buffer.space == Space::device ? queue.get() : nullptr;
    const Tensor plain = cached.plan.source_of(buffer);
    const std::optional<ValueId> number = plain ? constants.number_of(plain) : std::nullopt;
    const auto fill = [&](std::byte* packed) {
      buffer.packer(plain, packed, threads->started());
      if (!number || !model->file) return;
      model->file->release(plain.bytes());
      read_engine = true;
    };
    if (!number) {
      return cached.own_weights.find_or_pack(buffer.value, buffer.packing, buffer.bytes, fill,
                                             device);
    }
    // The same bytes may be seen under several types.
    const std::string packing =
        fmt::format("{} as {}", format_type(type_of(plain)), buffer.packing);
    return weights->find_or_pack(*number, packing, buffer.bytes, fill, device);
  }

  /// Planning checks the inputs' shapes; the values of fixed inputs are checked here.
  CachedPlan& begin_run(std::span<const Tensor> inputs) {
    CachedPlan& cached = plans.plan_for(inputs);
    passes::check_fixed_inputs(model->graph.inputs, inputs);
    release_if_underused(arena);
    release_if_underused(device_arena);
    return plans.variant_for(cached, inputs);
  }

  /// Called once a run, however many stages that has.
  void release_if_underused(Arena& used) {
    if (used.bytes < min_bytes_to_release || ++used.underused_runs < max_underused_runs) return;
    release(used);
  }

  void release(Arena& used) {
    if (queue) queue->drain();
    plans.invalidate_replays();
    used = {};
  }

  void grow(Arena& grown, Space space, std::int64_t bytes) {
    if (bytes > grown.bytes / 2) grown.underused_runs = 0;
    if (bytes <= grown.bytes) return;
    // Sizes that creep up would fault in a new arena each time. Untouched pages cost nothing.
    if (!queue && grown.bytes > 0) bytes += bytes / 4;
    release(grown);
    grown = {
        queue ? queue->allocate(space, bytes) : allocate_pages(static_cast<std::size_t>(bytes)),
        bytes};
  }

  void prepare(CachedPlan& cached) {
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
    // The kernel maps the neighbours of each page that is read, so release those too.
    if (read_engine) model->file->release(model->file->bytes());
    cached.addresses = std::move(addresses);
  }

  template <class AfterStep>
  void replay_plan(CachedPlan& cached, const Frame& frame, const std::vector<DeviceRoute>& routes,
                   const AfterStep& after_step) {
    constexpr bool times_steps = !std::is_base_of_v<Untimed, AfterStep>;
    std::optional<Replay>& replay = std::get<times_steps ? 1 : 0>(cached.replays);
    if (!replay) replay.emplace(cached.plan, times_steps);
    replay->start(frame, routes);
    if (std::is_same_v<AfterStep, Unawaited>) return;
    for (const double ms : replay->finish(*queue)) after_step(ms);
    device_ms += replay->device_ms();
    if (queue->take_overflow()) overflowed.emplace("the device");
    if (threads->started().take_overflow_flags()) overflowed.emplace("the host");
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
      if (buffer.kind == Buffer::Kind::output)
        address = static_cast<std::byte*>(outputs[position].mutable_data());
    }

    const FloatMode mode(FloatMode::Denormals::flush);
    const Frame frame(cached.addresses, threads->started(), queue.get());
    threads->started().take_overflow_flags();  // Those of packing and preprocessing do not count.
    if (queue) return replay_plan(cached, frame, routes_taken(plan, inputs, outputs), after_step);
    for (const Step& step : plan.steps) {
      run_step(plan, step, frame);
      if (threads->started().take_overflow_flags()) overflowed.insert(name_in_any_plan(plan, step));
      after_step(std::nullopt);
    }
  }

  void trace_plan(CachedPlan& cached, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  Trace& trace) {
    if (!cached.ledger) {
      cached.ledger = std::make_shared<const Ledger>(
          ledger_of(cached.plan, *backend, cached.later_stages.get()));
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

  /// Runs the first stage. `results` are the caller's tensors for its leading outputs.
  StartedRun start(CachedPlan& cached, std::span<const Tensor> inputs, Trace* trace,
                   std::vector<Tensor> results = {}) {
    const Graph& graph = cached.plan.graph;
    while (results.size() < graph.outputs.size()) {
      const TensorType& type = graph.type(graph.outputs[results.size()].value);
      results.emplace_back(type.type, type.shape);
    }
    if (trace == nullptr) {
      run_plan(cached, inputs, results);
      return {std::move(results), cached.later_stages};
    }
    trace_plan(cached, inputs, results, *trace);
    const auto deciding = std::span(cached.ledger->rows).subspan(cached.plan.steps.size());
    return {std::move(results), cached.later_stages,
            [trace, deciding](std::size_t index) { trace->lap(deciding[index]); }};
  }

  void run_stages(CachedPlan& cached, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  Trace* trace = nullptr) {
    const auto is_dynamic_output = [&](std::size_t port) {
      return !cached.plan.graph.values[cached.later_stages->outputs[port]].type;
    };
    std::vector<Tensor> typed;
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      if (!is_dynamic_output(port)) typed.push_back(outputs[port]);
    }
    std::vector<Tensor> results =
        finish_run(start(cached, inputs, trace, std::move(typed)), inputs,
                   [&](const Subgraph& graph, std::span<const Tensor> arguments) {
                     CachedPlan& inner = plans.subgraph_plan_for(graph, arguments);
                     return start(plans.variant_for(inner, arguments), arguments, trace);
                   });
    // A branch or a view may return an input, a constant or another output, which must be copied.
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      if (is_dynamic_output(port)) outputs[port] = unshared(std::move(results[port]));
    }
  }

  template <class AfterStep = Untimed>
  void run(CachedPlan& cached, std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    if (cached.later_stages) {
      run_stages(cached, inputs, outputs);
    } else {
      run_plan(cached, inputs, outputs, AfterStep());
    }
  }

  /// A tensor in device memory that the host has to read or write goes through a copy there.
  template <class AfterStep>
  void run_with_device_tensors(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    try {
      const std::vector<Tensor> sources =
          usable_inputs(*queue, plans.plan_for(inputs), model->graph.inputs, inputs);
      CachedPlan& cached = begin_run(sources);
      std::vector<Tensor> targets = usable_outputs(cached, outputs);
      run<AfterStep>(cached, sources, targets);
      deliver_outputs(*queue, targets, outputs);
    } catch (...) {
      queue->drain();  // The caller may now free its tensors.
      throw;
    }
  }
};

Executor::Executor(std::shared_ptr<const CompiledModel> model, std::shared_ptr<WeightStore> weights,
                   std::shared_ptr<const Backend> backend, int threads, const TacticPolicy& policy)
    : Executor(std::move(model), std::move(weights), std::move(backend),
               std::make_shared<LazyThreadPool>(threads), policy) {}

Executor::Executor(std::shared_ptr<const CompiledModel> model, std::shared_ptr<WeightStore> weights,
                   std::shared_ptr<const Backend> backend,
                   const std::shared_ptr<LazyThreadPool>& threads, const TacticPolicy& policy)
    : state_(std::make_unique<State>(
          State{.model = model,
                .weights = std::move(weights),
                .backend = backend,
                .threads = threads,
                .plans = {std::move(model), std::move(backend), threads->size(), policy}})) {}

Executor::~Executor() {
  if (state_->queue) state_->queue->drain();
}

void Executor::prepare(std::span<const Shape> input_shapes) {
  state_->threads->started();
  state_->prepare(state_->plans.plan_for(input_shapes));
}

std::vector<std::optional<TensorType>> Executor::output_types(std::span<const Shape> input_shapes) {
  const CachedPlan& cached = state_->plans.plan_for(input_shapes);
  const Graph& graph = cached.plan.graph;
  std::vector<std::optional<TensorType>> types(state_->model->graph.outputs.size());
  for (std::size_t port = 0; port < types.size(); ++port) {
    const ValueId id =
        cached.later_stages ? cached.later_stages->outputs[port] : graph.outputs[port].value;
    types[port] = graph.values[id].type;
  }
  return types;
}

void Executor::run(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  wait();
  if (!any_on_gpu(inputs) && !any_on_gpu(outputs)) {
    state_->run(state_->begin_run(inputs), inputs, outputs);
    return;
  }
  static_cast<void>(queue());
  state_->run_with_device_tensors<Untimed>(inputs, outputs);
}

void Executor::enqueue(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  if (queue()->has_failed()) wait();
  state_->run_with_device_tensors<Unawaited>(inputs, outputs);
  state_->has_enqueued = true;
}

void Executor::wait() {
  if (!std::exchange(state_->has_enqueued, false)) return;
  with_context([] { return "an enqueued run"; }, [&] { state_->queue->wait(); });
  // Its inputs may be gone, so it cannot be run again to find the tensor.
  if (state_->queue->take_overflow()) {
    fail_invalid(
        "the results of an enqueued run are wrong because float16 overflowed; 'run' on the same "
        "inputs names the tensor");
  }
}

const std::shared_ptr<Queue>& Executor::queue() {
  if (!state_->queue) state_->queue = state_->backend->open_queue();
  if (!state_->queue) {
    fail_invalid("GPU memory and streams need a session on the cuda back end, but this is on {}",
                 state_->backend->name());
  }
  return state_->queue;
}

void Executor::run_reusing(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
  const std::vector<std::optional<TensorType>> types = output_types(shapes_of(inputs));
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
  CachedPlan& cached = state_->begin_run(inputs);
  if (cached.later_stages) {
    state_->run_stages(cached, inputs, outputs, &trace);
  } else {
    state_->trace_plan(cached, inputs, outputs, trace);
  }
}

std::vector<double> Executor::run_timed(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  CachedPlan& cached = state_->plans.plan_for(inputs);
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

std::set<std::string> Executor::take_overflows() { return std::exchange(state_->overflowed, {}); }

std::optional<double> Executor::device_ms() const {
  return state_->queue ? std::optional(state_->device_ms) : std::nullopt;
}

Ledger Executor::ledger(std::span<const Shape> input_shapes) {
  const CachedPlan& cached = state_->plans.plan_for(input_shapes);
  return ledger_of(cached.plan, *state_->backend, cached.later_stages.get());
}

const Plan& Executor::plan(std::span<const Shape> input_shapes) {
  return state_->plans.plan_for(input_shapes).plan;
}

ThreadPool& Executor::pool() { return state_->threads->started(); }

std::vector<std::string> Executor::take_warnings() { return state_->plans.take_warnings(); }

}  // namespace tachy
