// What the tactic options make every command do once it has an engine.
#pragma once

#include <filesystem>

#include "cli/commands.hpp"

namespace tachy::cli {

/// Throws if the command's `output` is one of its tactics files.
void expect_apart_from_tactics(const TacticArguments& tactics, const std::filesystem::path& output);

/// Carries out --tune, for these shapes of the late inputs, and then --save-tactics.
Engine tune_and_save(Engine engine, const ModelArguments& model, const SessionOptions& session,
                     const NamedShapes& shapes);

void print_warnings(Session& session);

}  // namespace tachy::cli
