#include "tachy/session.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "api/internals.hpp"
#include "api/job.hpp"
#include "api/ports.hpp"
#include "api/session_state.hpp"
#include "base/error.hpp"
#include "base/interruption.hpp"
#include "base/memory.hpp"
#include "measure/random_input.hpp"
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

/// Plans for these shapes, and gives the types of the outputs.
std::vector<std::optional<TensorType>> plan_outputs(const SessionCall& call,
                                                    std::span<const Shape> shapes) {
  return with_hint([&] { return shape_hint(call.engine().inputs, shapes); },
                   [&] { return call->executor.output_types(shapes); });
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
    return feed.prepare(pictures.first(std::min<std::size_t>(most, pictures.size())),
                        call->executor.pool());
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

/// Inputs may overlap each other. Buffers are in the order of `outputs`, and some are empty
/// handles.
void check_overlaps(std::span<const Tensor> inputs, std::span<const Tensor> buffers,
                    std::span<const Port> outputs) {
  struct Stretch {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    const Port* output = nullptr;
  };
  std::vector<Stretch> stretches;
  const auto add = [&](const Tensor& tensor, const Port* output) {
    if (!tensor || tensor.size() == 0) return;
    const auto begin = reinterpret_cast<std::uintptr_t>(tensor.bytes().data());
    stretches.push_back({begin, begin + tensor.bytes().size(), output});
  };
  for (const Tensor& input : inputs) add(input, nullptr);
  for (std::size_t index = 0; index < buffers.size(); ++index) add(buffers[index], &outputs[index]);
  std::ranges::sort(stretches, {}, &Stretch::begin);

  Stretch furthest;
  for (const Stretch& stretch : stretches) {
    const Port* const written = stretch.output != nullptr ? stretch.output : furthest.output;
    if (stretch.begin < furthest.end && written != nullptr) {
      fail_invalid("output '{}': its buffer overlaps an input or another output", written->name);
    }
    if (stretch.end > furthest.end) furthest = stretch;
  }
}

void check_buffer(Tensor buffer, const std::optional<TensorType>& wanted) {
  if (wanted && buffer.shape() != wanted->shape) {
    fail_invalid("expected a buffer of shape {}, found {}", format_shape(wanted->shape),
                 format_shape(buffer.shape()));
  }
  (void)buffer.mutable_bytes();  // Throws if it is read-only.
}

/// Brings an output whose shape only the run gave to the caller's buffer.
Tensor deliver(const std::string& name, const Tensor& result, Tensor buffer) {
  if (type_of(result) != type_of(buffer)) {
    fail_invalid(
        "output '{}': this run gave {}, which does not fit a buffer of {}; its shape depends on "
        "the data, so give it no buffer",
        name, format_type(type_of(result)), format_type(type_of(buffer)));
  }
  copy_bytes(result.bytes(), buffer.mutable_bytes());
  return buffer;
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
  call.session().expect_results();
  const Engine::State& engine = call.engine();

  std::vector<Tensor> arguments = in_port_order(engine.inputs, inputs, "input");
  std::vector<Shape> shapes;
  for (Tensor& argument : arguments) {
    const Port& port = engine.inputs[shapes.size()];
    if (!argument) argument = port.fixed_value;
    if (!argument) fail_invalid("input {} is missing", describe(port));
    shapes.push_back(argument.shape());
  }

  const auto types = plan_outputs(call, shapes);
  const std::vector<Tensor> given = in_port_order(engine.outputs, buffers, "output");
  std::vector<Tensor> results = given;
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::optional<TensorType>& type = types[index];
    with_context([&] { return fmt::format("output '{}'", engine.outputs[index].name); },
                 [&] {
                   if (given[index]) {
                     check_buffer(given[index], type);
                   } else if (type) {
                     results[index] = Tensor(type->type, type->shape);
                   }
                 });
  }
  if (!buffers.empty()) check_overlaps(arguments, given, engine.outputs);

  call->executor.run(arguments, results);
  call.session().set_latest_shapes(std::move(shapes));
  call->overflow.check(call->executor, arguments, results);
  NamedTensors named;
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::string& name = engine.outputs[index].name;
    const bool elsewhere = given[index] && !types[index];
    named.emplace_back(name,
                       elsewhere ? deliver(name, results[index], given[index]) : results[index]);
  }
  return named;
}

std::vector<Prediction> Session::predict(const Picture& picture, const PredictOptions& options) {
  return std::move(predict(std::span(&picture, 1), options).front());
}

std::vector<std::vector<Prediction>> Session::predict(std::span<const Picture> pictures,
                                                      const PredictOptions& options) {
  const SessionCall call(state());
  const CompiledModel& model = *call.engine().model;
  call.session().expect_results();
  std::optional<PictureFeed>& feed = call->picture_feed;
  if (!feed) feed.emplace(model, "use preprocess and run");
  const Postprocessing& settings = model.postprocessing;
  expect_task(settings);
  const PredictOptions::State wanted = Internals::settings(options);
  expect_limits_for(settings.task.value_or(ModelTask::none), wanted);
  const PredictionLimits limits =
      wanted.over({.masks = MaskResolution::picture}, settings.class_names);

  std::vector<std::vector<Prediction>> results;
  while (results.size() < pictures.size()) {
    allow_interruption();
    const auto [inputs, transforms] = prepare_batch(call, *feed, pictures.subspan(results.size()));
    plan_outputs(call, shapes_of(inputs));
    call.session().set_latest_shapes(shapes_of(inputs));
    call->executor.run_reusing(inputs, call->picture_outputs);
    call->overflow.check(call->executor, inputs, call->picture_outputs);

    const auto outputs = std::span(call->picture_outputs).first(call.session().model_outputs);
    const std::int64_t batch = std::max(std::ssize(transforms), feed->preprocessor().batch_size());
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
  const CompiledModel& model = *call.engine().model;
  std::optional<Preprocessor>& preprocessor = call->preprocessor;
  if (!preprocessor) preprocessor.emplace(required_preprocessing(model), model.graph);
  return preprocessor->prepare({&picture, 1}, call->executor.pool()).tensor.clone();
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

OverflowCheck& Internals::overflow_check(Session& session) {
  return session.state().stream(0).overflow;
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
