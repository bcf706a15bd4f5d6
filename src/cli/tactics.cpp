#include "cli/tactics.hpp"

#include "api/internals.hpp"
#include "base/error.hpp"
#include "cli/console.hpp"
#include "cli/model.hpp"
#include "cli/progress_bar.hpp"
#include "tachy/tuning.hpp"

namespace tachy::cli {
namespace {

/// For files that need not exist yet.
bool same_file_name(const std::filesystem::path& a, const std::filesystem::path& b) {
  const auto resolved = [](const std::filesystem::path& path) {
    std::error_code failure;
    const auto result = weakly_canonical(absolute(path, failure), failure);
    return failure ? path : result;
  };
  return resolved(a) == resolved(b);
}

Engine tune_with_bar(const Engine& engine, const SessionOptions& session,
                     const NamedShapes& shapes) {
  ProgressBar bar("tuning");
  return tune(engine, session, shapes, [&](double done) { bar.show(done); });
}

}  // namespace

void expect_apart_from_tactics(const TacticArguments& tactics,
                               const std::filesystem::path& output) {
  if (tactics.replay_from) expect_different_files(output, *tactics.replay_from);
  if (tactics.save_to && same_file_name(output, *tactics.save_to)) {
    fail_invalid("{}: --output and --save-tactics name the same file", output.string());
  }
}

Engine tune_and_save(Engine engine, const ModelArguments& model, const SessionOptions& session,
                     const NamedShapes& shapes) {
  const TacticArguments& tactics = model.tactics;
  if (tactics.save_to) {
    expect_different_files(*tactics.save_to, model.path);
    if (tactics.replay_from) expect_different_files(*tactics.save_to, *tactics.replay_from);
    // An empty file must not replace a good one just because --tune was forgotten.
    if (!tactics.tune && Internals::state(engine)->model->tactics == TacticRules{}) {
      fail_invalid("the engine has no pins for --save-tactics to write; add --tune");
    }
  }
  if (tactics.tune) {
    engine = tune_with_bar(engine, session, complete_shapes(engine, shapes));
    tell("note", engine.notes().back());
  }
  if (tactics.save_to) engine.save_tactics(*tactics.save_to);
  return engine;
}

void print_warnings(Session& session) {
  for (const std::string& warning : session.take_warnings()) tell("warning", warning);
}

}  // namespace tachy::cli
