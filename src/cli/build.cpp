#include <algorithm>

#include "api/internals.hpp"
#include "api/ports.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/model.hpp"
#include "cli/tactics.hpp"

namespace tachy::cli {
namespace {

/// Says now what a session on this machine would say of the pins and exclusions.
void check_tactics(const Engine& engine, const SessionOptions& options) {
  const bool fixed = std::ranges::all_of(bind_shapes(engine.inputs(), {}),
                                         [](const auto& shape) { return shape.has_value(); });
  if (!fixed && Internals::settings(options).tactics.strict) {
    fail_invalid(
        "--strict-tactics cannot check an engine with late sizes; give it to the command that runs "
        "the engine");
  }
  if (!fixed || Internals::state(engine)->model->tactics == TacticRules{}) return;
  Session session(engine, options);
  (void)session.output_shapes();  // Plans, and packs nothing.
  print_warnings(session);
}

}  // namespace

void execute(const BuildArguments& arguments) {
  expect_different_files(arguments.output, arguments.model.path);
  expect_apart_from_tactics(arguments.model.tactics, arguments.output);
  const Engine engine =
      tune_and_save(build_model(arguments.model), arguments.model, arguments.session, {});
  check_tactics(engine, arguments.session);
  engine.save(arguments.output);

  std::string summary = "wrote " + arguments.output.string();
  for (const Port& port : engine.inputs()) summary += "\n  input  " + describe(port);
  for (const Port& port : engine.outputs()) summary += "\n  output " + describe(port);
  tell("build", summary);
}

}  // namespace tachy::cli
