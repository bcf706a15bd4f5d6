// This folder puts the public API together from the folders before it. The public classes are
// handles on the `State` structs below, and `Internals` is the one way to reach those. The command
// has no access: it includes only tachy/. api/job.hpp has what the functions behind it share.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/overflow_check.hpp"
#include "engine/compiled_model.hpp"
#include "formats/calibration_file.hpp"
#include "formats/engine_file.hpp"
#include "import/imported_model.hpp"
#include "report/report.hpp"
#include "runtime/backend.hpp"
#include "runtime/executor.hpp"
#include "settings/build_settings.hpp"
#include "tachy/report.hpp"
#include "tachy/session.hpp"
#include "tasks/detections.hpp"
#include "tasks/picture_options.hpp"

namespace tachy {

namespace tidl {
class ImportConfig;
}

/// The settings, and what `build` has to resolve into them or do besides.
struct BuildOptions::State : BuildSettings {
  /// TI's Python options may be for several models.
  std::shared_ptr<const std::vector<tidl::ImportConfig>> tidl;
  std::optional<std::filesystem::path> config_model;  ///< The one that such a config names.
  std::vector<std::filesystem::path> config_plugins;  ///< Only pointed out, and never loaded.
  bool tunes = false;
};

/// Only what the user set, since the defaults depend on the purpose.
struct PredictOptions::State {
  std::optional<int> top;
  std::optional<float> confidence;
  std::optional<float> iou;
  std::optional<int> max_boxes;
  std::vector<std::string> classes;

  [[nodiscard]] bool limits_boxes() const { return confidence || iou || max_boxes; }

  /// `names` are those that `classes` may use.
  [[nodiscard]] PredictionLimits over(PredictionLimits defaults,
                                      const std::vector<std::string>& names) const;
};

struct SessionOptions::State {
  std::optional<int> threads;
  std::optional<int> streams;
  std::shared_ptr<Streams> pool;
  std::string backend = "cpu";
  std::optional<int> gpu;
  TacticPolicy tactics;
  std::vector<std::string> exposed;
  NanSearch nan_search = NanSearch::sample;
  bool allows_placeholders = false;
};

/// What a build knows and an engine file does not keep.
struct BuildRecord {
  std::vector<std::string> notes;
  std::vector<std::filesystem::path> data_files;
  std::vector<Omission> omitted;  ///< Only an engine from `build_known_part` has any.
  PlaceholderPorts placeholders;  ///< Likewise.
  std::shared_ptr<const CalibrationFile> calibration;  ///< Null without calibration data.
  bool allows_placeholders = false;  ///< The build was asked to, so its sessions need not be.

  // Only for an export: what the quantizer worked from, and the first calibration batch.
  quantize::Scheme scheme;
  quantize::Ranges ranges;
  std::vector<Tensor> sample;
};

struct Engine::State {
  std::shared_ptr<const CompiledModel> model;
  std::shared_ptr<WeightStore> weights;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  BuildRecord record;
};

/// The one friend of the public classes.
struct Internals {
  /// Options hold nothing until they are first set.
  template <class Options>
  static typename Options::State settings(const Options& options) {
    return options.state_ ? *options.state_ : typename Options::State{};
  }

  template <class Options, class Change>
  static Options& change(Options& options, const Change& apply) {
    // A new state, so that copies of the options never see each other's changes.
    typename Options::State next = settings(options);
    apply(next);
    options.state_ = std::make_shared<const typename Options::State>(std::move(next));
    return options;
  }

  static Engine make_engine(CompiledModel model, BuildRecord record = {});

  template <class... Parts>
  static Report make_report(Parts&&... parts) {
    return Report(std::make_shared<const Report::State>(std::forward<Parts>(parts)...));
  }

  static const std::shared_ptr<const Engine::State>& state(const Engine& engine) {
    return engine.state_;
  }

  /// For the functions that stream data, which have a session of one stream to themselves.
  static Executor& executor(Session& session);
  static void check_range(Session& session, std::span<const Tensor> inputs,
                          std::span<const Tensor> outputs);
  static void gather_warnings(Session& session);  ///< Those of that executor.

  /// What the session runs: its engine, with any tensors that it exposes.
  static const Engine::State& engine(const Session& session);

  /// What `Session::ledger` prints.
  static LedgerReport report(Session& session, const NamedShapes& input_shapes);

  /// What `Session::profile` prints.
  static LedgerReport profile(Session& session, const NamedTensors& inputs,
                              NamedShapes input_shapes, const Schedule& schedule);
};

/// Those of the options' pool, or else new ones.
std::shared_ptr<Streams> streams_to_run_on(const SessionOptions::State& options);

/// Gives `report`, which is the executor's for these inputs, the rows that ran with their times,
/// the latency, and an analysis against this machine's measured peaks.
void add_profile(LedgerReport& report, Executor& executor, const Graph& graph,
                 const Backend& backend, std::span<const Tensor> inputs, const Schedule& schedule);

/// What `BuildOptions::set_calibration` does, for data of any form.
BuildOptions& set_calibration_items(BuildOptions& options, NextItem items);

/// The model that was `given`, or else the one that a TIDL config names.
std::filesystem::path model_to_build(const std::filesystem::path& given,
                                     const BuildOptions::State& options);

/// The options for pictures, with the names from their file.
PictureOptions picture_options(const BuildSettings& settings);

/// The engine with the options for pictures applied, and their notes added.
Engine with_picture_options(const Engine& engine, const BuildOptions& options);

/// As `build`, but nodes that are unsupported, and those whose shapes they hide, are left out. Such
/// an engine is good for its ledger only.
Engine build_known_part(const std::filesystem::path& model, const BuildOptions& options);

/// Throws, with the names that there are, if this build has no such back end.
std::shared_ptr<const Backend> backend_named(std::string_view name,
                                             std::optional<int> gpu = std::nullopt);

/// Whether the pattern matches a tactic of this build, even one that this machine cannot run.
bool matches_any_tactic(const std::string& pattern);

/// Notes each pattern that matches none. That is no error, since a stored pattern may come from
/// another architecture or release.
void note_idle_patterns(std::string_view source, const std::set<std::string>& patterns,
                        std::vector<std::string>& notes);

}  // namespace tachy
