// The compiler's driver: import, the passes, the settings for pictures, the quantizer and the pins.
// `resolve` first turns whatever a config left open into plain settings, so `compile` knows no
// front end.
#include <algorithm>
#include <iterator>
#include <utility>

#include "api/build_steps.hpp"
#include "api/internals.hpp"
#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "formats/tactics_file.hpp"
#include "import/model_file.hpp"
#include "interop/tidl/python_options.hpp"
#include "interop/tidl/translation.hpp"
#include "passes/pipeline.hpp"
#include "tachy/plugins.hpp"
#include "tachy/tuning.hpp"
#include "tasks/class_names.hpp"
#include "tasks/hub_config.hpp"
#include "tasks/picture_options.hpp"

namespace tachy {
namespace {

/// A model as its own files have it, after the passes.
struct OptimizedSource {
  CompiledModel model;
  SourcePrecision precision = SourcePrecision::fp32;
};

/// What the model's metadata, or a config beside it, says about pictures and predictions.
void apply_own_settings(const std::filesystem::path& path, const BuildSettings& settings,
                        CompiledModel& model, std::vector<std::string>& notes) {
  // Once the model is cut, its outputs are not those that these describe.
  const bool is_whole =
      settings.output_names.empty() || settings.output_names == outline_model(path).outputs;
  const PreprocessingOptions& given = settings.pictures.input;
  if (is_whole && apply_ultralytics_metadata(model, given.size.value_or(Extent{}), notes)) return;
  if (!settings.reads_hub_config) return;
  apply_hub_config(path, {.pictures = !given.preset, .postprocessing = is_whole}, model, notes);
}

/// It may look into the feeds of `settings`, and then replaces them by ones that start again.
OptimizedSource read_source(const std::filesystem::path& path, BuildSettings& settings,
                            bool allow_unsupported, BuildRecord& record) {
  ImportedModel imported = import_model(path, {.shapes = settings.shapes,
                                               .allow_unsupported = allow_unsupported,
                                               .outputs = settings.output_names,
                                               .weights = settings.weights});
  if (imported.has_random_weights && !settings.quantization.allows_placeholders) {
    fail_invalid(
        "{}: a prototxt holds no weights; give --weights FILE.caffemodel. For counts and times "
        "alone, --allow-placeholders uses random ones",
        path.string());
  }
  const SourcePrecision precision = source_precision(imported.graph);
  const auto run_passes =
      settings.quantization.target->is_exported ? passes::optimize_for_export : passes::optimize;
  const auto optimize = [&](Graph& graph) {
    const auto hint = [&] { return imported.size_hint; };
    with_context([&] { return path.string(); },
                 [&] { with_hint(hint, [&] { run_passes(graph); }); });
  };
  optimize_for_input_values(imported.graph, optimize, settings, record.notes);

  record.notes.insert(record.notes.end(), imported.notes.begin(), imported.notes.end());
  record.data_files = std::move(imported.data_files);
  record.placeholders = std::move(imported.placeholders);
  for (const auto& node : imported.left_out)
    record.omitted.push_back({node.name, node.op, node.reason});

  CompiledModel model{.graph = std::move(imported.graph),
                      .metadata = std::move(imported.metadata),
                      .has_placeholders = imported.has_random_weights};
  if (record.omitted.empty()) apply_own_settings(path, settings, model, record.notes);
  return {std::move(model), precision};
}

Engine compile(const std::filesystem::path& path, BuildSettings settings, bool allow_unsupported) {
  BuildRecord record{.notes = settings.notes,
                     .allows_placeholders = settings.quantization.allows_placeholders};
  drop_unused_options(settings, record.notes);
  const PictureOptions pictures = picture_options(settings);

  auto [model, precision] = read_source(path, settings, allow_unsupported, record);
  // Where nodes were left out, the graph has other outputs than those which the options are about.
  if (record.omitted.empty()) {
    with_context([&] { return path.string(); },
                 [&] { apply_picture_options(pictures, model, record.notes); });
  }
  if (settings.adapt_to_target) settings.adapt_to_target(model.graph, settings);
  // An export needs the ranges even of a float16 model, since the passes have reordered its sums.
  const quantize::Target& target = *settings.quantization.target;
  const bool runs_as_fp16 =
      precision == SourcePrecision::fp16
          ? target.is_exported
          : precision == SourcePrecision::fp32 && target.runs_floats_as_fp16();
  if (runs_as_fp16 && !settings.is_precision_given) settings.set_precision(Precision::fp16);
  quantize_model(path, precision, settings, model, record);
  if (settings.tactics_file) {
    model.tactics = read_tactics(*settings.tactics_file, model.graph);
    note_idle_patterns(settings.tactics_file->string(), model.tactics.exclusions, record.notes);
  }
  note_idle_patterns("exclude-tactics", settings.exclusions, record.notes);
  model.tactics.exclusions.insert(settings.exclusions.begin(), settings.exclusions.end());
  return Internals::make_engine(std::move(model), std::move(record));
}

/// A TIDL config costs one more reading of the model, since its keys refer to the graph.
BuildSettings resolve(const std::filesystem::path& path, BuildOptions::State options,
                      bool allow_unsupported) {
  const Config config{.plugins = options.config_plugins};
  std::ranges::move(config.notes_on_plugins(options.plugins), std::back_inserter(options.notes));
  if (options.tidl) {
    tidl::ImportConfig keys = tidl::config_for(*options.tidl, path);
    tidl::translate_ports(keys, path, options);
    BuildRecord repeated;  // The build itself will find the same.
    const auto [model, precision] = read_source(path, options, allow_unsupported, repeated);
    tidl::translate_rest(keys, model, precision == SourcePrecision::quantized, options);
  }
  return std::move(static_cast<BuildSettings&>(options));
}

Engine resolve_and_compile(const std::filesystem::path& given, const BuildOptions::State& options,
                           bool allow_unsupported) {
  const std::filesystem::path path = model_to_build(given, options);
  if (is_engine_file(path)) {
    fail_invalid("{}: expected a model, found an engine, which is built already", path.string());
  }
  std::ranges::for_each(options.plugins, load_plugin);
  const FloatMode ieee(FloatMode::Denormals::keep);
  return compile(path, resolve(path, options, allow_unsupported), allow_unsupported);
}

}  // namespace

std::filesystem::path model_to_build(const std::filesystem::path& given,
                                     const BuildOptions::State& options) {
  if (!given.empty()) return given;
  if (options.tidl) tidl::config_for(*options.tidl, given);  // It throws if there are several.
  if (!options.config_model)
    fail_invalid("expected a model, or a TIDL config with an inputNetFile");
  if (std::error_code missing; options.tidl && !exists(*options.config_model, missing)) {
    fail_invalid("{}: there is no file '{}'; name the model there, or as an argument",
                 options.tidl->front().place_of("inputNetFile"), options.config_model->string());
  }
  return *options.config_model;
}

Engine build(const std::filesystem::path& model, const BuildOptions& options) {
  const BuildOptions::State settings = Internals::settings(options);
  const Engine engine = resolve_and_compile(model, settings, /*allow_unsupported=*/false);
  if (!settings.tunes) return engine;
  SessionOptions session;
  if (settings.quantization.threads) session.set_threads(*settings.quantization.threads);
  const BuildProgress& progress = settings.quantization.progress;
  return tune(engine, session, {}, [&](double done) {
    if (progress) progress("tuning", done);
  });
}

PictureOptions picture_options(const BuildSettings& settings) {
  PictureOptions pictures = settings.pictures;
  if (settings.names_file) {
    NamesFile file = read_class_names(*settings.names_file);
    pictures.postprocessing.class_names = std::move(file.names);
    pictures.doubt_about_names = std::move(file.doubt);
  }
  return pictures;
}

Engine with_picture_options(const Engine& engine, const BuildOptions& options) {
  const PictureOptions pictures = picture_options(Internals::settings(options));
  if (pictures == PictureOptions{}) return engine;
  const CompiledModel& built = *Internals::state(engine)->model;
  CompiledModel model = built;
  BuildRecord record{.notes = engine.notes()};
  apply_picture_options(pictures, model, record.notes);
  warn_of_stale_ranges(built, model, record.notes);
  return Internals::make_engine(std::move(model), std::move(record));
}

Engine build_known_part(const std::filesystem::path& model, const BuildOptions& options) {
  return resolve_and_compile(model, Internals::settings(options), /*allow_unsupported=*/true);
}

}  // namespace tachy
