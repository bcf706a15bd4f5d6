#include "api/ports.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/model.hpp"

namespace tachy::cli {

void execute(const BuildArguments& arguments) {
  expect_different_files(arguments.output, arguments.model.path);
  const Engine engine = build_model(arguments.model);
  engine.save(arguments.output);

  std::string summary = "wrote " + arguments.output.string();
  for (const Port& port : engine.inputs()) summary += "\n  input  " + describe(port);
  for (const Port& port : engine.outputs()) summary += "\n  output " + describe(port);
  tell("build", summary);
}

}  // namespace tachy::cli
