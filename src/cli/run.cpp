#include "api/ports.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "cli/inputs.hpp"
#include "cli/model.hpp"
#include "cli/tactics.hpp"
#include "media/npy.hpp"
#include "media/npz.hpp"
#include "report/summary.hpp"

namespace tachy::cli {
namespace {

void expect_every_input(const Engine& engine, const NamedTensors& inputs) {
  for (const Port& port : engine.inputs()) {
    if (!has_input(inputs, port.name)) {
      fail_invalid("input {} is missing; give it with --input {}=FILE.npy", describe(port),
                   port.name);
    }
  }
}

void write_outputs(const std::filesystem::path& path, const NamedTensors& outputs) {
  if (path.extension() != ".npy") {
    write_npz(path, outputs);
  } else if (outputs.size() == 1) {
    write_npy(path, outputs.front().second);
  } else {
    fail_invalid("{}: an .npy file holds one array, but there are {} outputs; write an .npz file",
                 path.string(), outputs.size());
  }
}

}  // namespace

void execute(const RunArguments& arguments) {
  Engine engine = open_engine(arguments.model);
  const std::vector<InputFile> files = locate_inputs(engine, arguments.inputs);
  check_destinations(engine, arguments.model, arguments.output, files);
  const NamedTensors inputs = read_inputs(engine, files);
  expect_every_input(engine, inputs);

  const NamedShapes shapes = merge_shapes(arguments.model.shapes, inputs);
  engine = tune_if_asked(engine, arguments.model, arguments.session, shapes);

  Session session(engine, arguments.session);
  session.prepare(shapes);
  print_warnings(session);
  const NamedTensors outputs = session.run(inputs);
  if (arguments.output) {
    write_outputs(*arguments.output, outputs);
  } else {
    for (const auto& [name, tensor] : outputs) print(format_summary(name, tensor));
  }
  save_tactics_if_asked(engine, arguments.model);
}

}  // namespace tachy::cli
