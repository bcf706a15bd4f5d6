// What the tactic options make every command do once it has an engine.
#pragma once

#include "cli/commands.hpp"
#include "ledger/ledger.hpp"

namespace tachy::cli {

/// Carries out --tune, for these shapes of the late inputs.
Engine tune_if_asked(const Engine& engine, const ModelArguments& model,
                     const SessionOptions& session, const NamedShapes& shapes);

/// Carries out --save-tactics. It is a command's last step, so that a failure leaves the file as it
/// was.
void save_tactics_if_asked(const Engine& engine, const ModelArguments& model);

void print_warnings(Session& session);

/// Prints a note if any product has no kernel.
void note_slow_products(const Ledger& ledger);

}  // namespace tachy::cli
