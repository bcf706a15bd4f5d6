// The way of a model: import, the passes, and the quantizer.
#include <algorithm>
#include <utility>

#include "api/backends.hpp"
#include "api/internals.hpp"
#include "api/quantization.hpp"
#include "api/tactics_file.hpp"
#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "engine/engine_file.hpp"
#include "import/advice.hpp"
#include "import/onnx/importer.hpp"
#include "media/class_names.hpp"
#include "media/ultralytics.hpp"
#include "passes/pipeline.hpp"
#include "tachy/plugins.hpp"
#include "tachy/tuning.hpp"

namespace tachy {
namespace {

TacticRules read_tactics(const std::filesystem::path& path, const Graph& graph,
                         std::vector<std::string>& notes) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  const std::string_view text(reinterpret_cast<const char*>(file->bytes().data()),
                              file->bytes().size());
  TacticRules rules =
      with_context([&] { return path.string(); }, [&] { return parse_tactics(text, graph); });
  // No error, since the file may come from another architecture and must build everywhere.
  for (const std::string& pattern : rules.exclusions) {
    if (!matches_any_tactic(pattern)) {
      notes.push_back(fmt::format("{}: the pattern '{}' matches no tactic of this architecture",
                                  path.string(), pattern));
    }
  }
  return rules;
}

Engine compile(const std::filesystem::path& path, const BuildOptions::State& options,
               bool allow_unsupported) {
  check_quantization(options);
  if (is_engine_file(path)) {
    fail_invalid("{}: expected an ONNX model, found an engine, which is built already",
                 path.string());
  }

  std::ranges::for_each(options.plugins, load_plugin);
  const PictureOptions pictures = picture_options(options);
  const FloatMode ieee(FloatMode::Denormals::keep);
  ImportedModel imported =
      import_onnx(path, {.shapes = options.shapes, .allow_unsupported = allow_unsupported});
  const ModelForm form = form_of(imported.graph);
  const auto optimize = [&] { passes::optimize(imported.graph); };
  with_context([&] { return path.string(); },
               [&] { with_advice([&] { return imported.size_advice; }, optimize); });

  std::vector<Omission> omitted;
  omitted.reserve(imported.left_out.size());
  for (const auto& node : imported.left_out) omitted.push_back({node.name, node.op, node.reason});

  CompiledModel model{.graph = std::move(imported.graph), .metadata = std::move(imported.metadata)};
  // A graph that was cut has other outputs than those which the settings are about.
  if (omitted.empty()) {
    apply_ultralytics_metadata(model, imported.notes);
    with_context([&] { return path.string(); },
                 [&] { apply_picture_options(pictures, model, imported.notes); });
  }
  for (const auto& [name, value] : options.for_command) {
    if (name != "tune") {
      imported.notes.push_back(fmt::format("the config's '{}' is for the command only", name));
    }
  }
  BuildRecord record{.notes = std::move(imported.notes),
                     .data_files = std::move(imported.data_files),
                     .omitted = std::move(omitted),
                     .stand_ins = std::move(imported.stand_ins)};
  quantize_model(path, form, options, model, record);
  if (options.tactics_file) {
    model.tactics = read_tactics(*options.tactics_file, model.graph, record.notes);
  }
  model.tactics.exclusions.insert(options.exclusions.begin(), options.exclusions.end());
  return Internals::make_engine(std::move(model), std::move(record));
}

}  // namespace

bool is_engine_file(const std::filesystem::path& path) {
  return looks_like_engine(MappedFile::open(path)->bytes());
}

Engine build(const std::filesystem::path& model, const BuildOptions& options) {
  const BuildOptions::State settings = Internals::settings(options);
  const Engine engine = compile(model, settings, /*allow_unsupported=*/false);
  return settings.for_command.contains("tune") ? tune(engine) : engine;
}

PictureOptions picture_options(const BuildOptions::State& options) {
  PictureOptions pictures = options.pictures;
  if (options.names_file) pictures.answers.class_names = read_class_names(*options.names_file);
  return pictures;
}

Engine with_picture_options(const Engine& engine, const BuildOptions& options) {
  const PictureOptions pictures = picture_options(Internals::settings(options));
  if (pictures == PictureOptions{}) return engine;
  CompiledModel model = *Internals::state(engine)->model;
  BuildRecord record;
  apply_picture_options(pictures, model, record.notes);
  return Internals::make_engine(std::move(model), std::move(record));
}

Engine build_known_part(const std::filesystem::path& model, const BuildOptions& options) {
  return compile(model, Internals::settings(options), /*allow_unsupported=*/true);
}

}  // namespace tachy
