// The latency of an engine, or of one model in each of several precisions.
#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "api/input_files.hpp"
#include "api/internals.hpp"
#include "api/job.hpp"
#include "api/ports.hpp"
#include "base/error.hpp"
#include "measure/profiler.hpp"
#include "measure/random_input.hpp"
#include "measure/system_info.hpp"
#include "tachy/analysis.hpp"

namespace tachy {
namespace {

struct BenchRun {
  Engine engine;
  NamedTensors inputs;
  Latency latency;
  LedgerReport report;  ///< With its benchmark.
};

Benchmark time_session(Session& session, const NamedTensors& inputs, const Schedule& schedule) {
  // The timed runs write where the first one did, as a program that cares about latency would.
  const NamedTensors buffers = session.run(inputs);
  const Executor& executor = Internals::executor(session);
  std::vector<double> device_ms;
  const auto run = [&] {
    const std::optional<double> before = executor.device_ms();
    session.run(inputs, buffers);
    if (before) device_ms.push_back(executor.device_ms().value_or(0) - *before);
  };
  Benchmark benchmark{.latency = measure_latency(run, schedule)};
  benchmark.peak_memory_bytes = peak_resident_bytes();
  if (!device_ms.empty()) {
    device_ms.erase(device_ms.begin(), device_ms.end() - benchmark.latency.runs);
    benchmark.device_ms = summarize_latency(std::move(device_ms)).median;
  }
  return benchmark;
}

Benchmark time_streams(Session& session, const NamedTensors& inputs, const Schedule& schedule) {
  std::vector<NamedTensors> buffers(static_cast<std::size_t>(session.streams()));
  std::ranges::generate(buffers, [&] { return session.run(inputs); });
  const auto run = [&](int stream) { session.run(inputs, buffers[stream]); };
  return {.latency = measure_streams(run, session.streams(), schedule),
          .peak_memory_bytes = peak_resident_bytes()};
}

BenchRun run_bench(const Job& job, const BenchOptions& options) {
  const Schedule schedule = schedule_of(options.timing);
  const Stopwatch opening;
  Engine engine = job.open();
  const double open_ms = opening.elapsed_ms();

  const InputFiles files(engine, options.inputs);
  job.check_files(engine, {}, files.paths());
  NamedTensors inputs = files.read();
  const NamedShapes shapes = complete_shapes(engine, merge_shapes(job.shapes(), inputs));
  engine = job.tune_if_asked(engine, shapes);

  const Stopwatch preparing;
  // Random inputs may overflow, and only the time counts.
  Session session(engine, job.session_options(NanSearch::none).set_streams(options.streams));
  session.prepare(shapes);
  const double load_ms = open_ms + preparing.elapsed_ms();
  job.log().take_warnings(session);
  LedgerReport report = Internals::report(session, shapes);
  job.log().note_all(notes_on_slow_layers(report.ledger));

  for (const Port& port : missing_inputs(engine, inputs)) {
    inputs.emplace_back(port.name, random_input(port, shapes.at(port.name)));
  }
  const auto time = options.streams == 1 ? time_session : time_streams;
  Benchmark& benchmark = report.benchmark.emplace(time(session, inputs, schedule));
  benchmark.load_ms = load_ms;
  for (const std::string& warning : timing_warnings(report)) job.log().warn(warning);
  return {engine, inputs, benchmark.latency, report};
}

/// The job of one row, without the options that only other rows have a use for.
Job job_in_precision(Job job, Precision precision) {
  Internals::change(job.build_options(), [&](BuildOptions::State& next) {
    next.set_precision(precision);
    const QuantizationRequest all = next.quantization;
    if (precision == Precision::fp32) next.quantization = {.allows_placeholders = true};
    std::erase_if(next.quantization.options,
                  [&](const auto& option) { return !all.has_use_for(option.first, precision); });
  });
  return job;
}

void check_precisions(const Job& job, std::span<const Precision> precisions) {
  if (job.is_engine()) {
    fail_invalid("{}: comparing precisions needs a model to build, but this is an engine",
                 job.path().string());
  }
  if (job.options().save_tactics) fail_invalid("--save-tactics takes one precision, not several");
  for (const Precision row : precisions) {
    if (std::ranges::count(precisions, row) > 1) fail_invalid("{} is given twice", name_of(row));
  }
  const QuantizationRequest request = Internals::settings(job.options().build).quantization;
  for (const auto& entry : request.options) {
    const auto uses = [&](Precision row) { return request.has_use_for(entry.first, row); };
    if (std::ranges::none_of(precisions, uses)) {
      fail_invalid("--{} has no effect with any of these precisions", entry.first);
    }
  }
}

std::vector<LedgerRow> time_steps(const BenchRun& run) {
  const Engine::State& engine = *Internals::state(run.engine);
  Executor executor(engine.model, engine.weights, backend_named(run.report.backend),
                    run.report.threads);
  const std::vector<Tensor> inputs = in_port_order(engine.inputs, run.inputs, "input");
  return profile_runs(executor, inputs, {.warmup_runs = 0, .runs = 10}).rows;
}

/// The steps that lose the most against FP32. The two plans may fuse differently, so a step's time
/// is shared out among its nodes.
std::vector<SlowerLayer> slower_layers(const BenchRun& reduced, const BenchRun& fp32) {
  constexpr std::size_t most_named = 5;
  const auto parts_of = [](const LedgerRow& row) {
    return row.sources.empty() ? std::vector{row.op + row.name} : row.sources;
  };
  std::map<std::string, double> before;
  for (const LedgerRow& row : time_steps(fp32)) {
    const std::vector<std::string> parts = parts_of(row);
    for (const std::string& part : parts) {
      before[part] += row.time_ms.value_or(0) / static_cast<double>(parts.size());
    }
  }
  std::vector<SlowerLayer> layers;
  for (const LedgerRow& row : time_steps(reduced)) {
    double lost = row.time_ms.value_or(0);
    for (const std::string& part : parts_of(row)) lost -= before[part];
    if (lost > 0) layers.push_back({row.name, row.op, lost});
  }
  std::ranges::stable_sort(layers, std::greater{}, &SlowerLayer::lost_ms);
  layers.resize(std::min(layers.size(), most_named));
  return layers;
}

std::vector<PrecisionRow> compare_precisions(const Job& job, const BenchOptions& options) {
  const std::vector<Precision>& precisions = options.precisions;
  check_precisions(job, precisions);
  std::vector<BenchRun> runs;
  runs.reserve(precisions.size());
  for (const Precision precision : precisions) {
    job.log().note(fmt::format("timing {}", name_of(precision)));
    runs.push_back(run_bench(job_in_precision(job, precision), options));
  }

  const auto fp32 =
      static_cast<std::size_t>(std::ranges::find(precisions, Precision::fp32) - precisions.begin());
  std::vector<PrecisionRow> rows;
  for (const BenchRun& run : runs) {
    const Precision precision = precisions[rows.size()];
    PrecisionRow& row = rows.emplace_back(PrecisionRow{
        std::string(name_of(precision)), std::ssize(run.engine.serialize()), run.report});
    // The process's peak would include the rows before.
    if (row.report.benchmark) row.report.benchmark->peak_memory_bytes.reset();
    const auto& file = Internals::state(run.engine)->record.calibration;
    if (const auto verdict = file ? file->calibration.verdict : std::nullopt) {
      row.error_percent = verdict->error;
    }
    if (precision == Precision::fp32) row.error_percent = 0;
    if (fp32 == runs.size()) continue;
    row.speedup = runs[fp32].latency.median / run.latency.median;
    if (row.speedup < 1) row.slower_layers = slower_layers(run, runs[fp32]);
  }
  return rows;
}

}  // namespace

Report bench(const Model& model, const BenchOptions& options) {
  Log log(options.model.listener);
  Job job(log, model, options.model, Placeholders::allowed);
  if (options.precisions.size() > 1) {
    return log.report(compare_precisions(job, options), job.title());
  }
  if (!options.precisions.empty()) job.build_options().set_precision(options.precisions.front());
  BenchRun run = run_bench(job, options);
  job.save_tactics_if_asked(run.engine);
  return log.report(std::move(run.report), job.title());
}

}  // namespace tachy
