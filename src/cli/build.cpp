#include <algorithm>
#include <array>

#include "api/internals.hpp"
#include "api/ports.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "cli/model.hpp"
#include "cli/tactics.hpp"
#include "report/text.hpp"

namespace tachy::cli {
namespace {

/// Says now what a session on this machine would say of its tactics.
void check_tactics(const Engine& engine, const SessionOptions& options) {
  const bool fixed = std::ranges::all_of(bind_shapes(engine.inputs(), {}),
                                         [](const auto& shape) { return shape.has_value(); });
  if (!fixed && Internals::settings(options).tactics.strict) {
    fail_invalid(
        "--strict-tactics cannot check an engine with late sizes; give it to the command that runs "
        "the engine");
  }
  if (!fixed) return;
  Session session(engine, options);
  const Report report = Internals::report(session, {});  // Plans, and packs nothing.
  print_warnings(session);
  note_slow_products(report.ledger);
}

}  // namespace

void execute(const BuildArguments& arguments) {
  // Calibration may take minutes, and only the build finds out all the files that it reads.
  check_destination(arguments.output, FileContent::engine, std::array{arguments.model.path});
  if (const auto& path = arguments.model.save_calibration) {
    check_destination(*path, FileContent::calibration, {});
  }
  if (const auto& path = arguments.model.tactics.save_to) {
    check_destination(*path, FileContent::tactics, {});
  }
  Engine engine = build_model(arguments.model);
  check_destinations(engine, arguments.model, {arguments.output, FileContent::engine});
  engine = tune_if_asked(engine, arguments.model, arguments.session, {});
  check_tactics(engine, arguments.session);
  engine.save(arguments.output);
  save_tactics_if_asked(engine, arguments.model);
  if (const auto& path = arguments.model.save_calibration) engine.save_calibration(*path);

  std::string summary = "wrote " + arguments.output.string();
  for (const Port& port : engine.inputs()) summary += "\n  input  " + describe(port);
  for (const Port& port : engine.outputs()) summary += "\n  output " + describe(port);
  const CompiledModel& model = *Internals::state(engine)->model;
  if (model.preprocessing) {
    summary += "\n  pictures: " + format_as_flags(*model.preprocessing);
  } else if (preprocessing_of(model)) {
    summary += "\n  pictures: refused, since nothing says how to prepare them";
  }
  if (model.answers.task) summary += fmt::format("\n  task: {}", word_for(*model.answers.task));
  if (const std::vector<std::string>& names = model.answers.class_names; !names.empty()) {
    summary += fmt::format("\n  classes: {}, from '{}' to '{}'", names.size(),
                           printable(names.front()), printable(names.back()));
  }
  tell("build", summary);
}

}  // namespace tachy::cli
