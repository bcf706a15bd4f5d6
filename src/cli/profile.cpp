#include "api/internals.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/destinations.hpp"
#include "cli/inputs.hpp"
#include "cli/model.hpp"
#include "cli/output.hpp"
#include "cli/tactics.hpp"

namespace tachy::cli {

void execute(const ProfileArguments& arguments) {
  const ModelArguments& model = arguments.model;
  Engine engine = open_engine(model);
  const std::vector<InputFile> files = locate_inputs(engine, arguments.inputs);
  check_output(arguments.output, files_read(engine, model, files));
  check_destinations(engine, model, {}, files);
  for (const auto& file : {arguments.output.html, arguments.output.trace}) {
    if (file && model.tactics.save_to && same_file_name(*file, *model.tactics.save_to)) {
      fail_invalid("{}: --save-tactics needs a file of its own", file->string());
    }
  }
  const NamedTensors inputs = read_inputs(engine, files);
  const NamedShapes shapes = complete_shapes(engine, merge_shapes(model.shapes, inputs));
  engine = tune_if_asked(engine, model, arguments.session, shapes);

  Session session(engine, arguments.session);
  const Report report = Internals::profile(session, inputs, shapes, arguments.schedule);
  print_warnings(session);
  emit(report, arguments.output, model.path.filename().string());
  save_tactics_if_asked(engine, model);
}

}  // namespace tachy::cli
