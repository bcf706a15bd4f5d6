// The way of a model: import, then the passes.
#include <utility>

#include "api/backends.hpp"
#include "api/internals.hpp"
#include "api/precision.hpp"
#include "api/tactics_file.hpp"
#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "engine/engine_file.hpp"
#include "import/advice.hpp"
#include "import/onnx/importer.hpp"
#include "passes/pipeline.hpp"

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
  expect_supported(options.precision);
  if (is_engine_file(path)) {
    fail_invalid("{}: expected an ONNX model, found an engine, which is built already",
                 path.string());
  }

  const FloatMode ieee(FloatMode::Denormals::keep);
  ImportedModel imported =
      import_onnx(path, {.shapes = options.shapes, .allow_unsupported = allow_unsupported});
  const auto optimize = [&] { passes::optimize(imported.graph); };
  with_context([&] { return path.string(); },
               [&] { with_advice([&] { return imported.size_advice; }, optimize); });

  TacticRules tactics;
  if (options.tactics_file)
    tactics = read_tactics(*options.tactics_file, imported.graph, imported.notes);
  tactics.exclusions.insert(options.exclusions.begin(), options.exclusions.end());

  std::vector<Omission> omitted;
  omitted.reserve(imported.left_out.size());
  for (const auto& node : imported.left_out) omitted.push_back({node.name, node.op, node.reason});
  return Internals::make_engine({.graph = std::move(imported.graph),
                                 .metadata = std::move(imported.metadata),
                                 .tactics = std::move(tactics)},
                                {.notes = std::move(imported.notes),
                                 .data_files = std::move(imported.data_files),
                                 .omitted = std::move(omitted),
                                 .stand_ins = std::move(imported.stand_ins)});
}

}  // namespace

bool is_engine_file(const std::filesystem::path& path) {
  return looks_like_engine(MappedFile::open(path)->bytes());
}

Engine build(const std::filesystem::path& model, const BuildOptions& options) {
  return compile(model, Internals::settings(options), /*allow_unsupported=*/false);
}

Engine build_known_part(const std::filesystem::path& model, const BuildOptions& options) {
  return compile(model, Internals::settings(options), /*allow_unsupported=*/true);
}

}  // namespace tachy
