#include "cli/model.hpp"

#include "api/backends.hpp"
#include "api/internals.hpp"
#include "api/ports.hpp"
#include "base/error.hpp"
#include "cli/console.hpp"
#include "cli/progress_bar.hpp"
#include "report/text.hpp"

namespace tachy::cli {
namespace {

/// "images=1x3xSIZExSIZE", with SIZE where the user has to choose.
std::string shape_to_fill_in(const Port& port) {
  if (!port.axes) return port.name + "=SIZExSIZEx...";
  std::string sizes;
  for (const Axis& axis : *port.axes) {
    sizes += (sizes.empty() ? "" : "x") + (axis.size ? std::to_string(*axis.size) : "SIZE");
  }
  return fmt::format("{}={}", port.name, sizes);
}

}  // namespace

Engine build_model(const ModelArguments& model, Unsupported unsupported) {
  ProgressBars bars;
  BuildOptions options = model.options;
  options.set_progress(std::ref(bars));
  Engine engine = unsupported == Unsupported::refuse ? build(model.path, options)
                                                     : build_known_part(model.path, options);
  bars.close();
  tell_notes(engine.notes());
  return engine;
}

bool names_engine(const ModelArguments& model) {
  // The name counts too, so that an engine whose first bytes are damaged is reported as that.
  return model.path.extension() == ".engine" || is_engine_file(model.path);
}

Engine open_engine(const ModelArguments& model, Unsupported unsupported) {
  if (!names_engine(model)) return build_model(model, unsupported);
  const BuildOptions::State options = Internals::settings(model.options);
  if (options.is_precision_given || !options.quantization.is_empty()) {
    fail_invalid("{}: --precision and calibration need a model to build, but this is an engine",
                 model.path.string());
  }
  if (options.weights || !options.output_names.empty() || options.tidl) {
    fail_invalid(
        "{}: --weights, --output-names and TIDL configs need a model to build, but this is an "
        "engine",
        model.path.string());
  }
  if (options.tactics_file || !options.input_values.empty()) {
    fail_invalid("{}: {} needs a model to build, but this is an engine", model.path.string(),
                 options.tactics_file ? "--tactics" : "--input-value");
  }
  const Engine loaded = load(model.path);
  if (Internals::state(loaded)->model->is_made_up && !options.quantization.allows_placeholders) {
    fail_invalid(
        "{}: the engine has random weights or placeholder ranges, so its results are wrong; build "
        "it "
        "with --weights or --calibration. To run it all the same, add --allow-placeholders",
        model.path.string());
  }
  Engine engine = with_context([&] { return model.path.string(); },
                               [&] { return with_picture_options(loaded, model.options); });
  std::vector<std::string> notes = engine.notes();
  note_idle_patterns("exclude-tactics", options.exclusions, notes);
  tell_notes(notes);
  return engine;
}

NamedShapes complete_shapes(const Engine& engine, const NamedShapes& given) {
  const std::vector<std::optional<Shape>> bound = bind_shapes(engine.inputs(), given);
  NamedShapes shapes;
  std::string problems;
  for (std::size_t index = 0; index < bound.size(); ++index) {
    const Port& port = engine.inputs()[index];
    if (const std::optional<Shape>& shape = bound[index]) {
      shapes[port.name] = *shape;
    } else {
      problems += fmt::format("{}input {} has late sizes; give them with --shape {}",
                              problems.empty() ? "" : "\n  ", describe(port),
                              printable(shape_to_fill_in(port)));
    }
  }
  if (!problems.empty()) fail_invalid("{}", problems);
  return shapes;
}

}  // namespace tachy::cli
