#include "tachy/session.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "api/bound_run.hpp"
#include "api/gpu_memory.hpp"
#include "api/internals.hpp"
#include "api/job.hpp"
#include "api/ports.hpp"
#include "api/session_state.hpp"
#include "base/error.hpp"
#include "base/interruption.hpp"
#include "base/memory.hpp"
#include "measure/random_input.hpp"
#include "runtime/device_tensors.hpp"
#include "runtime/executor.hpp"
#include "runtime/probe.hpp"
#include "tasks/picture_feed.hpp"
#include "tasks/postprocess.hpp"

namespace tachy {
namespace {

std::vector<Shape> resolve_shapes(const SessionCall& call, const NamedShapes& given) {
  const std::vector<Port>& ports = call.engine().inputs;
  const std::vector<Shape> latest = call.session().latest_shapes();
  std::vector<Shape> shapes;
  for (const std::optional<Shape>& bound : bind_shapes(ports, given)) {
    const std::size_t index = shapes.size();
    if (!bound && latest.empty()) {
      fail_invalid("input {} has dynamic dimensions; give its shape", describe(ports[index]));
    }
    shapes.push_back(bound ? *bound : latest[index]);
  }
  return shapes;
}

/// Whether the model takes these inputs, and gives each sample a part of every output.
bool splits_into_samples(const SessionCall& call, std::span<const Tensor> inputs,
                         std::int64_t batch) {
  try {
    return std::ranges::all_of(
        plan_outputs(call, shapes_of(inputs)), [&](const std::optional<TensorType>& type) {
          return type && !type->shape.empty() && type->shape.front() == batch;
        });
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return false;
  }
}

/// Prepares as many of the pictures as one run takes.
PictureFeed::Result prepare_batch(const SessionCall& call, PictureFeed& feed,
                                  std::span<const Picture> pictures) {
  const auto prepare = [&](std::int64_t most) {
    const std::span some = pictures.first(std::min<std::size_t>(most, pictures.size()));
    return call.session().backend->fallback() != nullptr
               ? feed.prepare(some, call->executor.queue())
               : feed.prepare(some, call->executor.pool());
  };
  if (pictures.size() > 1 && feed.preprocessor().takes_any_batch() && !call->refuses_batches) {
    // Each size of batch has a plan of its own, so only 2, 4 and 8 are used.
    const auto batch =
        static_cast<std::int64_t>(std::bit_floor(std::min<std::size_t>(pictures.size(), 8)));
    PictureFeed::Result prepared = prepare(batch);
    if (splits_into_samples(call, prepared.inputs, batch)) return prepared;
    call->refuses_batches = true;
  }
  return prepare(feed.preprocessor().batch_size());
}

void expect_limits_for(ModelTask task, const PredictOptions::State& wanted) {
  if (task != ModelTask::classify && wanted.top) {
    fail_invalid("'top' is for classifiers, but this model {}",
                 finds_boxes(task) ? "detects" : "segments");
  }
  if (!finds_boxes(task) && wanted.limits_boxes()) {
    fail_invalid(
        "'confidence', 'iou' and 'max_boxes' are for detectors, but this model classifies{}",
        task == ModelTask::classify ? "" : " pixels");
  }
}

/// Lets the session's GPU use the run's tensors after the work that is in `stream`.
Queue& take_over(const SessionCall& call, const BoundRun& run, void* stream) {
  Queue& queue = *call->executor.queue();
  expect_reachable(queue, call.engine().inputs, run.inputs, "input");
  expect_reachable(queue, call.engine().outputs, run.buffers, "output");
  queue.follow(stream);
  return queue;
}

/// Likewise the pictures.
Queue& take_over(const SessionCall& call, std::span<const Picture> pictures, void* stream) {
  Queue& queue = *call->executor.queue();
  expect_reachable(queue, pictures);
  queue.follow(stream);
  return queue;
}

Preprocessor& preprocessor_of(const SessionCall& call) {
  const CompiledModel& model = *call.engine().model;
  std::optional<Preprocessor>& preprocessor = call->preprocessor;
  if (!preprocessor) preprocessor.emplace(required_preprocessing(model), model.graph);
  return *preprocessor;
}

Engine with_exposed(const Engine& engine, std::span<const std::string> tensors) {
  const Engine::State& state = *Internals::state(engine);
  std::vector<std::string> names;
  for (const std::string& name : tensors) {
    const bool is_new = std::ranges::count(state.outputs, name, &Port::name) == 0 &&
                        std::ranges::count(names, name) == 0;
    if (is_new) names.push_back(name);
  }
  if (names.empty()) return engine;
  CompiledModel model = *state.model;
  model.graph = expose(model.graph, inner_values_named(model.graph, names));
  return Internals::make_engine(std::move(model), state.record);
}

/// Removes the ports that only replace nodes which were left out, and the copies that serve them.
void hide_placeholder_ports(LedgerReport& report, const PlaceholderPorts& placeholders) {
  std::erase_if(report.inputs,
                [&](const BoundPort& port) { return placeholders.inputs.contains(port.name); });
  std::erase_if(report.outputs,
                [&](const BoundPort& port) { return placeholders.outputs.contains(port.name); });

  std::vector<LedgerRow>& rows = report.ledger.rows;
  std::erase_if(rows, [&](const LedgerRow& row) {
    return row.sources.empty() && placeholders.inputs.contains(row.name);
  });
  // Only the last copy of a value fills its port; earlier ones feed real layers.
  for (const std::string& name : placeholders.outputs) {
    const auto copy = std::ranges::find_if(rows.rbegin(), rows.rend(), [&](const LedgerRow& row) {
      return row.sources.empty() && row.name == name;
    });
    if (copy != rows.rend()) rows.erase(std::next(copy).base());
  }
}

LedgerReport report_of(const SessionCall& call, const NamedShapes& input_shapes) {
  const Engine::State& engine = call.engine();
  const std::vector<Shape> shapes = resolve_shapes(call, input_shapes);
  const auto types = plan_outputs(call, shapes);

  LedgerReport report{.backend = std::string(call.session().backend->name()),
                      .instruction_set = std::string(call.session().backend->instruction_set()),
                      .threads = call.session().streams->threads_each(),
                      .ledger = call->executor.ledger(shapes)};
  report.ledger.omitted = engine.record.omitted;
  report.warnings = warnings_among(engine.record.notes);
  call.gather_warnings();
  std::ranges::copy(call.session().all_warnings(), std::back_inserter(report.warnings));
  if (const auto& own = engine.model->preprocessing) report.preprocessing = spell_out(*own);
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const Port& port = engine.inputs[index];
    report.inputs.push_back({port.name, {port.type, shapes[index]}});
  }
  for (std::size_t index = 0; index < types.size(); ++index) {
    const Port& port = engine.outputs[index];
    report.outputs.push_back(
        {port.name, types[index].value_or(TensorType{port.type}), !types[index]});
  }
  hide_placeholder_ports(report, engine.record.placeholders);
  return report;
}

}  // namespace

Session::Session(const Engine& engine, const SessionOptions& options) {
  const SessionOptions::State settings = Internals::settings(options);
  state_ = std::make_unique<State>(Internals::state(with_exposed(engine, settings.exposed)),
                                   settings, engine.outputs().size());
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::State& Session::state() const {
  if (!state_) fail_invalid("the session was moved from");
  return *state_;
}

int Session::threads() const { return state().streams->threads(); }

int Session::streams() const { return state().streams->count(); }

NamedTensors Session::run(const NamedTensors& inputs, const NamedTensors& buffers) {
  const SessionCall call(state());
  BoundRun run = bind_run(call, inputs, buffers);
  std::vector<Tensor> results = run.buffers;
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::optional<TensorType>& type = run.types[index];
    if (results[index] || !type) continue;
    with_context([&] { return fmt::format("output '{}'", call.engine().outputs[index].name); },
                 [&] { results[index] = Tensor(type->type, type->shape); });
  }
  if (any_on_gpu(run.inputs) || any_on_gpu(run.buffers)) take_over(call, run, default_stream);

  call->executor.run(run.inputs, results);
  call.session().set_latest_shapes(std::move(run.shapes));
  call->check_range(run.inputs, results);
  NamedTensors named;
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::string& name = call.engine().outputs[index].name;
    const Tensor& buffer = run.buffers[index];
    const bool elsewhere = buffer && !run.types[index];
    named.emplace_back(name, elsewhere ? deliver(name, results[index], buffer) : results[index]);
  }
  return named;
}

void Session::enqueue(const NamedTensors& inputs, const NamedTensors& buffers, void* cuda_stream) {
  // `wait` could not know which of several streams to take.
  if (streams() != 1) {
    fail_invalid(
        "'enqueue' needs a session of one stream, but this has {}; to overlap runs, use several "
        "sessions, which share their weights",
        streams());
  }
  const SessionCall call(state());
  BoundRun run = bind_run(call, inputs, buffers);
  Queue& queue = take_over(call, run, cuda_stream);
  for (std::size_t index = 0; index < run.buffers.size(); ++index) {
    const std::string& name = call.engine().outputs[index].name;
    if (!run.types[index])
      fail_invalid("output '{}': its shape depends on the data, so use 'run'", name);
    if (!run.buffers[index] || !run.buffers[index].is_on_gpu())
      fail_invalid("output '{}': 'enqueue' needs a buffer for it in GPU memory", name);
  }
  call->executor.enqueue(run.inputs, run.buffers);
  queue.precede(cuda_stream);
  call.session().set_latest_shapes(std::move(run.shapes));
}

void Session::wait() { SessionCall(state())->executor.wait(); }

std::vector<Prediction> Session::predict(const Picture& picture, const PredictOptions& options) {
  return std::move(predict(std::span(&picture, 1), options).front());
}

std::vector<std::vector<Prediction>> Session::predict(std::span<const Picture> pictures,
                                                      const PredictOptions& options) {
  const SessionCall call(state());
  const CompiledModel& model = *call.engine().model;
  call.session().expect_results();
  std::optional<PictureFeed>& kept = call->picture_feed;
  PictureFeed& feed = kept ? *kept : kept.emplace(model, "use preprocess and run");
  const Postprocessing& settings = model.postprocessing;
  expect_task(settings);
  const PredictOptions::State wanted = Internals::settings(options);
  expect_limits_for(settings.task.value_or(ModelTask::none), wanted);
  const PredictionLimits limits =
      wanted.over({.masks = MaskResolution::picture}, settings.class_names);

  if (std::ranges::any_of(pictures, &Picture::is_on_gpu)) take_over(call, pictures, default_stream);

  std::vector<std::vector<Prediction>> results;
  while (results.size() < pictures.size()) {
    allow_interruption();
    const auto [inputs, transforms] = prepare_batch(call, feed, pictures.subspan(results.size()));
    plan_outputs(call, shapes_of(inputs));
    call.session().set_latest_shapes(shapes_of(inputs));
    call->executor.run_reusing(inputs, call->picture_outputs);
    call->check_range(inputs, call->picture_outputs);

    const auto outputs = std::span(call->picture_outputs).first(call.session().model_outputs);
    const std::int64_t batch = std::max(std::ssize(transforms), feed.preprocessor().batch_size());
    for (std::int64_t slot = 0; const LetterboxTransform& transform : transforms) {
      results.push_back(with_masks(
          postprocess(settings, outputs_of_sample(outputs, slot++, batch), transform, limits),
          call->masks));
    }
  }
  return results;
}

Tensor Session::preprocess(const Picture& picture) {
  const SessionCall call(state());
  Preprocessor& preprocessor = preprocessor_of(call);
  const std::span pictures(&picture, 1);
  if (!picture.is_on_gpu())
    return preprocessor.prepare(pictures, call->executor.pool()).tensor.clone();
  Queue& queue = take_over(call, pictures, default_stream);
  return on_host(queue, preprocessor.prepare(pictures, call->executor.queue()).tensor);
}

void Session::enqueue_preprocess(const Picture& picture, Tensor buffer, void* cuda_stream) {
  const SessionCall call(state());
  const std::span pictures(&picture, 1);
  Queue& queue = take_over(call, pictures, cuda_stream);
  if (!buffer.is_on_gpu()) fail_invalid("'enqueue_preprocess' needs a buffer in GPU memory");
  with_context([] { return "the buffer"; }, [&] { queue.expect_reachable(buffer.mutable_data()); });

  const Tensor made = preprocessor_of(call).prepare(pictures, call->executor.queue()).tensor;
  if (type_of(buffer) != type_of(made)) {
    queue.drain();  // The caller may now free the picture.
    fail_invalid("expected a buffer of {}, found {}", format_type(type_of(made)),
                 format_type(type_of(buffer)));
  }
  queue.copy(buffer.mutable_data(), made.data(), byte_count(type_of(made)));
  queue.precede(cuda_stream);
}

void Session::prepare(const NamedShapes& input_shapes) {
  const SessionCall call(state());
  const std::vector<Shape> shapes = resolve_shapes(call, input_shapes);
  plan_outputs(call, shapes);
  call->executor.prepare(shapes);
}

NamedShapes Session::output_shapes(const NamedShapes& input_shapes) {
  const SessionCall call(state());
  const auto types = plan_outputs(call, resolve_shapes(call, input_shapes));
  NamedShapes shapes;
  for (std::size_t index = 0; index < types.size(); ++index) {
    if (const auto& type = types[index]) shapes[call.engine().outputs[index].name] = type->shape;
  }
  return shapes;
}

std::string Session::ledger(const NamedShapes& input_shapes) {
  return format_json(Internals::report(*this, input_shapes));
}

std::string Session::profile(const NamedTensors& inputs, const NamedShapes& input_shapes,
                             double seconds) {
  return format_json(Internals::profile(*this, inputs, input_shapes, schedule_of({seconds})));
}

std::vector<std::string> Session::take_warnings() { return state().take_warnings(); }

const Engine::State& Internals::engine(const Session& session) { return *session.state().engine; }

Executor& Internals::executor(Session& session) { return session.state().stream(0).executor; }

void Internals::gather_warnings(Session& session) {
  session.state().add_warnings(executor(session).take_warnings());
}

void Internals::check_range(Session& session, std::span<const Tensor> inputs,
                            std::span<const Tensor> outputs) {
  session.state().stream(0).check_range(inputs, outputs);
}

LedgerReport Internals::report(Session& session, const NamedShapes& input_shapes) {
  return report_of(SessionCall(session.state()), input_shapes);
}

LedgerReport Internals::profile(Session& session, const NamedTensors& inputs,
                                NamedShapes input_shapes, const Schedule& schedule) {
  const SessionCall call(session.state());
  const Engine::State& engine = call.engine();
  std::vector<Tensor> arguments = in_port_order(engine.inputs, inputs, "input");
  for (const auto& [name, tensor] : inputs) {
    const Shape& shape = input_shapes.try_emplace(name, tensor.shape()).first->second;
    if (shape != tensor.shape()) {
      fail_invalid("input '{}' has the shape {}, but {} was asked for", name,
                   format_shape(tensor.shape()), format_shape(shape));
    }
  }
  if (any_on_gpu(arguments)) {
    Queue& queue = take_over(call, BoundRun{arguments}, default_stream);
    for (Tensor& argument : arguments) argument = argument ? on_host(queue, argument) : argument;
  }
  LedgerReport report = report_of(call, input_shapes);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index]) continue;
    arguments[index] = random_input(engine.inputs[index], report.inputs[index].type.shape);
  }
  add_profile(report, call->executor, engine.model->graph, *call.session().backend, arguments,
              schedule);
  return report;
}

}  // namespace tachy
