#include "api/explain.hpp"

#include <algorithm>

#include "api/internals.hpp"
#include "api/profile.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/output.hpp"
#include "report/collection.hpp"

namespace tachy::cli {
namespace {

void show_engine_file(tensorrt::EngineFile engine, const ExplainArguments& arguments,
                      bool is_for_dla) {
  const ExplainRequest& request = arguments.request;
  if (arguments.output.csv || arguments.output.html) {
    fail_invalid(
        "{}: a TensorRT engine is opaque, so there are no rows for --csv or --html; without them, "
        "this says how to get its reports",
        engine.path.string());
  }
  if (request.model || request.precision || request.run || !request.shapes.empty() ||
      (arguments.sheet.device && !is_for_dla) || arguments.sheet.latency_ms) {
    tell("note", "the options apply to an engine's reports, and not to the engine");
  }
  engine.is_for_dla |= is_for_dla;
  print(arguments.output.json ? format_json(engine) : format_engine_file(engine, console_width()));
}

/// Takes the TensorRT engines out of `paths`.
std::vector<tensorrt::EngineFile> take_engine_files(std::vector<std::filesystem::path>& paths) {
  std::vector<tensorrt::EngineFile> engines;
  std::erase_if(paths, [&](const std::filesystem::path& path) {
    if (is_engine_file(path)) {
      fail_invalid(
          "{}: this is an engine of Tachy's; 'tachy inspect' and 'tachy profile' explain it",
          path.string());
    }
    const std::optional<tensorrt::EngineFile> engine = tensorrt::read_engine_file(path);
    if (engine) engines.push_back(*engine);
    return engine.has_value();
  });
  return engines;
}

}  // namespace

void execute(const ExplainArguments& arguments) {
  const Device device = arguments.sheet.device ? open_sheet(*arguments.sheet.device) : Device{};
  ExplainRequest request = arguments.request;
  if (request.reports.empty()) {
    const auto commands = ways_to_collect(device);
    print(arguments.output.json ? format_json(commands)
                                : format_commands(commands, console_width()));
    return;
  }

  std::vector<std::filesystem::path> sources = request.reports;
  if (request.model) sources.push_back(*request.model);
  if (arguments.sheet.device) sources.emplace_back(*arguments.sheet.device);
  check_output(arguments.output, sources);
  const std::vector<tensorrt::EngineFile> engines = take_engine_files(request.reports);
  for (const tensorrt::EngineFile& engine : engines) {
    if (request.reports.empty() && &engine == &engines.front()) {
      show_engine_file(engine, arguments, device.processor == "dla");
    } else {
      tell("note",
           fmt::format("{} is an opaque TensorRT engine, and was left out", engine.path.string()));
    }
  }
  if (request.reports.empty()) return;

  const Report report = explain_reports(request, device, arguments.sheet.latency_ms);
  emit(report, arguments.output, request.reports.front().filename().string());
  const Origin origin = report.origin.value_or(Origin{});
  if (arguments.output.csv) tell_notes(origin.notes);  // Every other form has them.
  for (const std::string& warning : origin.warnings) tell("warning", warning);
}

}  // namespace tachy::cli
