#include "cli/bench.hpp"

#include "api/internals.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "cli/inputs.hpp"
#include "cli/model.hpp"
#include "cli/tactics.hpp"
#include "measure/memory.hpp"
#include "measure/stand_in.hpp"
#include "report/warnings.hpp"
#include "runtime/executor.hpp"

namespace tachy::cli {

BenchRun run_bench(const BenchArguments& arguments) {
  const Stopwatch opening;
  Engine engine = open_engine(arguments.model);
  const double open_ms = opening.elapsed_ms();

  const std::vector<InputFile> files = locate_inputs(engine, arguments.inputs);
  check_destinations(engine, arguments.model, {}, files);
  NamedTensors inputs = read_inputs(engine, files);
  const NamedShapes shapes = complete_shapes(engine, merge_shapes(arguments.model.shapes, inputs));
  engine = tune_if_asked(engine, arguments.model, arguments.session, shapes);

  const Stopwatch preparing;
  Session session(engine, arguments.session);
  session.prepare(shapes);
  const double load_ms = open_ms + preparing.elapsed_ms();
  print_warnings(session);
  Report report = Internals::report(session, shapes);
  note_slow_products(report.ledger);

  for (const Port& port : engine.inputs()) {
    if (!has_input(inputs, port.name)) {
      inputs.emplace_back(port.name, stand_in_input(port, shapes.at(port.name)));
    }
  }
  // The timed runs write where the first one did, as a program that cares about latency would.
  const NamedTensors buffers = session.run(inputs);
  const Executor& executor = Internals::executor(session);
  std::vector<double> device_ms;
  const auto run = [&] {
    const std::optional<double> before = executor.device_ms();
    session.run(inputs, buffers);
    if (before) device_ms.push_back(executor.device_ms().value_or(0) - *before);
  };
  const Latency latency = measure_latency(run, arguments.schedule);
  report.benchmark = Benchmark{latency, load_ms, peak_resident_bytes()};
  if (!device_ms.empty()) {
    device_ms.erase(device_ms.begin(), device_ms.end() - latency.runs);
    report.benchmark->device_ms = summarize_latency(std::move(device_ms)).median;
  }

  for (const std::string& warning : timing_warnings(report)) tell("warning", warning);
  return {engine, inputs, latency, report};
}

void execute(const BenchArguments& arguments) {
  if (arguments.precisions.size() > 1) {
    compare_precisions(arguments);
    return;
  }
  const BenchRun run = run_bench(arguments);
  print(arguments.json ? format_json(run.report) : format_benchmark(run.report));
  save_tactics_if_asked(run.engine, arguments.model);
}

}  // namespace tachy::cli
