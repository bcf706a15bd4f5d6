#include "tachy/session.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "api/backends.hpp"
#include "api/internals.hpp"
#include "api/ports.hpp"
#include "base/cpu_count.hpp"
#include "base/error.hpp"
#include "runtime/executor.hpp"

namespace tachy {

struct Session::State {
  State(std::shared_ptr<const Engine::State> shared, const SessionOptions::State& options)
      : engine(std::move(shared)),
        backend(backend_named(options.backend)),
        threads(options.threads ? *options.threads : available_cpus()),
        executor(engine->model, engine->weights, backend, threads, options.tactics) {}

  std::shared_ptr<const Engine::State> engine;
  std::shared_ptr<const Backend> backend;
  int threads;
  Executor executor;
  std::vector<Shape> latest_shapes;  ///< Empty before the first run.
  std::atomic_flag busy;
};

namespace {

/// A session for the length of one call. A second thread gets an error, not a corrupted arena.
class ExclusiveUse {
 public:
  explicit ExclusiveUse(Session::State& state) : state_(state) {
    if (state_.busy.test_and_set(std::memory_order_acquire)) {
      fail_invalid("the session is in use by another thread; give each thread its own session");
    }
  }
  ExclusiveUse(const ExclusiveUse&) = delete;
  ExclusiveUse& operator=(const ExclusiveUse&) = delete;
  ~ExclusiveUse() { state_.busy.clear(std::memory_order_release); }

  Session::State* operator->() const { return &state_; }

 private:
  Session::State& state_;
};

std::vector<Shape> resolve_shapes(const ExclusiveUse& session, const NamedShapes& given) {
  const std::vector<Port>& ports = session->engine->inputs;
  std::vector<Shape> shapes;
  for (const std::optional<Shape>& bound : bind_shapes(ports, given)) {
    const std::size_t index = shapes.size();
    if (!bound && session->latest_shapes.empty()) {
      fail_invalid("input {} has late sizes; give its shape", describe(ports[index]));
    }
    shapes.push_back(bound ? *bound : session->latest_shapes[index]);
  }
  return shapes;
}

bool share_memory(const Tensor& a, const Tensor& b) {
  if (!a || !b || a.size() == 0 || b.size() == 0) return false;
  const std::less<> before;
  return before(a.bytes().data(), std::to_address(b.bytes().end())) &&
         before(b.bytes().data(), std::to_address(a.bytes().end()));
}

void check_buffer(Tensor buffer, const TensorType& wanted, std::span<const Tensor> inputs,
                  std::span<const Tensor> earlier_outputs) {
  if (buffer.shape() != wanted.shape) {
    fail_invalid("expected a buffer of shape {}, found {}", format_shape(wanted.shape),
                 format_shape(buffer.shape()));
  }
  (void)buffer.mutable_bytes();  // Throws if it is read-only.
  const auto overlaps = [&](const Tensor& other) { return share_memory(buffer, other); };
  if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(earlier_outputs, overlaps)) {
    fail_invalid("its buffer overlaps an input or another output");
  }
}

}  // namespace

Session::Session(const Engine& engine, const SessionOptions& options)
    : state_(std::make_unique<State>(Internals::state(engine), Internals::settings(options))) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::State& Session::state() const {
  if (!state_) fail_invalid("the session was moved from");
  return *state_;
}

int Session::threads() const { return state().threads; }

NamedTensors Session::run(const NamedTensors& inputs, const NamedTensors& buffers) {
  const ExclusiveUse session(state());
  const Engine::State& engine = *session->engine;

  const std::vector<Tensor> arguments = in_port_order(engine.inputs, inputs, "input");
  std::vector<Shape> shapes;
  for (const Tensor& argument : arguments) {
    if (!argument) fail_invalid("input {} is missing", describe(engine.inputs[shapes.size()]));
    shapes.push_back(argument.shape());
  }

  const std::vector<TensorType> types = session->executor.output_types(shapes);
  std::vector<Tensor> results = in_port_order(engine.outputs, buffers, "output");
  NamedTensors named;
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::string& name = engine.outputs[index].name;
    with_context([&] { return fmt::format("output '{}'", name); },
                 [&] {
                   if (results[index]) {
                     check_buffer(results[index], types[index], arguments,
                                  std::span(results).first(index));
                   } else {
                     results[index] = Tensor(types[index].type, types[index].shape);
                   }
                 });
    named.emplace_back(name, results[index]);
  }

  session->executor.run(arguments, results);
  session->latest_shapes = std::move(shapes);
  return named;
}

void Session::prepare(const NamedShapes& input_shapes) {
  const ExclusiveUse session(state());
  session->executor.prepare(resolve_shapes(session, input_shapes));
}

NamedShapes Session::output_shapes(const NamedShapes& input_shapes) {
  const ExclusiveUse session(state());
  const auto types = session->executor.output_types(resolve_shapes(session, input_shapes));
  NamedShapes shapes;
  for (std::size_t index = 0; index < types.size(); ++index) {
    shapes[session->engine->outputs[index].name] = types[index].shape;
  }
  return shapes;
}

std::string Session::ledger(const NamedShapes& input_shapes) {
  return format_json(Internals::report(*this, input_shapes));
}

std::vector<std::string> Session::take_warnings() {
  const ExclusiveUse session(state());
  return session->executor.take_warnings();
}

Report Internals::report(Session& session, const NamedShapes& input_shapes) {
  const ExclusiveUse state(session.state());
  const Engine::State& engine = *state->engine;
  const std::vector<Shape> shapes = resolve_shapes(state, input_shapes);
  const std::vector<TensorType> types = state->executor.output_types(shapes);

  Report report{.backend = std::string(state->backend->name()),
                .instruction_set = std::string(state->backend->instruction_set()),
                .threads = state->threads,
                .ledger = state->executor.ledger(shapes)};
  report.ledger.omitted = engine.omitted;
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const Port& port = engine.inputs[index];
    report.inputs.push_back({port.name, {port.type, shapes[index]}});
  }
  for (std::size_t index = 0; index < types.size(); ++index) {
    report.outputs.push_back({engine.outputs[index].name, types[index]});
  }
  return report;
}

}  // namespace tachy
