#include "cli/tactics.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/model.hpp"
#include "cli/progress_bar.hpp"
#include "runtime/plan.hpp"
#include "tachy/tuning.hpp"

namespace tachy::cli {
namespace {

Engine tune_with_bar(const Engine& engine, const SessionOptions& session,
                     const NamedShapes& shapes) {
  ProgressBar bar("tuning");
  return tune(engine, session, shapes, [&](double done) { bar.show(done); });
}

}  // namespace

Engine tune_if_asked(const Engine& engine, const ModelArguments& model,
                     const SessionOptions& session, const NamedShapes& shapes) {
  if (!model.tactics.tune) return engine;
  Engine tuned = tune_with_bar(engine, session, complete_shapes(engine, shapes));
  tell("note", tuned.notes().back());
  return tuned;
}

void save_tactics_if_asked(const Engine& engine, const ModelArguments& model) {
  if (model.tactics.save_to) engine.save_tactics(*model.tactics.save_to);
}

void print_warnings(Session& session) {
  for (const std::string& warning : session.take_warnings()) tell("warning", warning);
}

void note_slow_products(const Ledger& ledger) {
  const auto is_slow = [](const LedgerRow& row) {
    return row.tactic == reference_tactic && row.model_macs.value_or(0) > 0;
  };
  const auto first = std::ranges::find_if(ledger.rows, is_slow);
  if (first == ledger.rows.end()) return;
  const auto count = std::ranges::count_if(ledger.rows, is_slow);
  tell("note",
       fmt::format(
           "{} on the reference, which is very slow: '{}' ({}, {}){}; {}",
           count == 1 ? "1 product runs" : fmt::format("{} products run", count), first->name,
           first->op, first->precision, count == 1 ? "" : " and others",
           first->precision == "fp32" ? "see 'tachy inspect'" : "export the model in float32"));
}

}  // namespace tachy::cli
