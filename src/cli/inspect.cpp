#include <fmt/core.h>

#include "api/internals.hpp"
#include "api/profile.hpp"
#include "base/numbers.hpp"
#include "cli/command_line.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "cli/model.hpp"
#include "cli/output.hpp"
#include "cli/tactics.hpp"

namespace tachy::cli {
namespace {

void emit_inspection(const Report& report, const InspectArguments& arguments) {
  emit(report, arguments.output, arguments.model.path.filename().string());
  if (report.ledger.omitted.empty()) return;
  tell("warning", fmt::format("this model cannot be built; the totals leave out {}",
                              count_of(std::ssize(report.ledger.omitted), "node")));
}

/// A vendor's compiler chooses the precision, whatever the model's own, and the peaks of two lie up
/// to 64 times apart.
void expect_precision_of_latency(const InspectArguments& arguments) {
  const BuildOptions::State options = Internals::settings(arguments.model.options);
  if (!arguments.sheet.latency_ms || options.is_precision_given || options.tidl ||
      names_engine(arguments.model))
    return;
  throw UsageError(
      "--latency needs --precision, to say what the model ran in: fp32, fp16, int16 or int8");
}

void inspect_on_sheet(const InspectArguments& arguments, const std::string& sheet) {
  expect_precision_of_latency(arguments);
  SheetQuestion question{.device = open_sheet(sheet), .latency_ms = arguments.sheet.latency_ms};
  // A precision alone is the device's, and needs no quantizer.
  ModelArguments model = arguments.model;
  Internals::change(model.options, [&](BuildOptions::State& options) {
    options.quantization.may_run_on_cpu = false;
    if (!options.is_precision_given) return;
    expect_peak(question.device, options.precision);
    if (!options.quantization.is_empty()) return;
    question.precision = std::exchange(options.precision, Precision::fp32);
    options.is_precision_given = false;
  });
  const Engine engine = open_engine(model, Unsupported::leave_out);
  std::vector<std::filesystem::path> sources = files_read(engine, model);
  sources.emplace_back(sheet);
  check_output(arguments.output, sources);

  std::vector<std::string> notes;
  const Report report =
      report_on_sheet(engine, complete_shapes(engine, model.shapes), question, notes);
  tell_notes(notes);
  emit_inspection(report, arguments);
}

}  // namespace

void execute(const InspectArguments& arguments) {
  if (arguments.sheet.device) {
    inspect_on_sheet(arguments, *arguments.sheet.device);
    return;
  }
  Engine engine = open_engine(arguments.model, Unsupported::leave_out);
  check_destinations(engine, arguments.model);
  engine = tune_if_asked(engine, arguments.model, arguments.session, arguments.model.shapes);
  Session session(engine, arguments.session);
  const Report report = Internals::report(session, complete_shapes(engine, arguments.model.shapes));
  print_warnings(session);
  emit_inspection(report, arguments);
  save_tactics_if_asked(engine, arguments.model);
}

}  // namespace tachy::cli
