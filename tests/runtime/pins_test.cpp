#include "runtime/pins.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/executor.hpp"
#include "support/errors.hpp"
#include "support/scripted_backend.hpp"

namespace tachy::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct PinnedPlan {
  std::vector<std::string> tactics;
  std::vector<std::string> warnings;
};

/// Three layers. Left alone, the planner runs the first two as a pair and the last one cheaply.
PinnedPlan plan_under(TacticRules rules, const TacticPolicy& policy = {}, std::int64_t rows = 2) {
  CompiledModel model = softmax_chain(3);
  model.tactics = std::move(rules);
  const auto backend = scripted_backend({{.name = "cheap", .cycles = 10},
                                         {.name = "dear", .cycles = 20},
                                         {.name = "pair", .cycles = 15, .layers = 2}});
  Executor executor(std::make_shared<CompiledModel>(model), std::make_shared<WeightStore>(),
                    backend, 1, policy);
  PinnedPlan plan;
  for (const LedgerRow& row : executor.ledger(std::vector<Shape>{{rows, 4}}).rows) {
    plan.tactics.push_back(row.tactic);
  }
  plan.warnings = executor.take_warnings();
  return plan;
}

void expect_missed(const TacticRules& rules, const std::string& reason) {
  EXPECT_THAT(plan_under(rules).warnings, ElementsAre(HasSubstr(reason)));
  EXPECT_THAT([&] { plan_under(rules, {.strict = true}); }, is_invalid(reason));
}

}  // namespace

TEST(Pins, OverruleTheCostFormula) {
  EXPECT_THAT(plan_under({}).tactics, ElementsAre("pair.one", "cheap.one"));
  const PinnedPlan plan = plan_under({{{chain_key(2), "dear.one"}}}, {.strict = true});
  EXPECT_THAT(plan.tactics, ElementsAre("pair.one", "dear.one"));
  EXPECT_THAT(plan.warnings, IsEmpty());
}

TEST(Pins, KeepTheirLayerFromBeingCovered) {
  EXPECT_THAT(plan_under({{{chain_key(1), "dear"}}}).tactics,
              ElementsAre("cheap.one", "dear.one", "cheap.one"));
  EXPECT_THAT(plan_under({{{chain_key(1), "reference"}}}).tactics,
              ElementsAre("cheap.one", "reference", "cheap.one"));
}

TEST(Pins, ForSeveralShapesStandSideBySide) {
  const TacticRules rules{
      {{chain_key(0, 2), "pair"}, {chain_key(0, 3), "dear"}, {chain_key(1, 3), "dear"}}};
  EXPECT_THAT(plan_under(rules, {.strict = true}, 2).tactics, ElementsAre("pair.one", "cheap.one"));
  EXPECT_THAT(plan_under(rules, {.strict = true}, 3).tactics,
              ElementsAre("dear.one", "dear.one", "cheap.one"));
}

TEST(Pins, ThatDoNotApplyAreReportedWithTheReason) {
  PinKey other_hardware = chain_key(0);
  other_hardware.instruction_set = "two";
  expect_missed({{{other_hardware, "dear"}}}, "'Softmax_0': it has no pin for script one at 2x4");
  expect_missed({{{chain_key(0, 9), "dear"}}}, "it has no pin for script one at 2x4");
  expect_missed({{{chain_key(0), "gone"}}}, "script one has no tactic 'gone'");
  expect_missed({{{chain_key(2), "pair"}}}, "'pair' cannot run it");
  expect_missed({{{chain_key(0), "dear"}}, {"d*"}}, "'dear' is excluded");
  expect_missed({{{chain_key(0), "pair"}, {chain_key(1), "dear"}}}, "pin of 'Softmax_0' covers it");
  expect_missed({{{chain_key(7), "dear"}}}, "no such layer");
}

TEST(Pins, ThatDoNotApplyLeaveTheDefaultPlan) {
  EXPECT_EQ(plan_under({{{chain_key(1), "gone"}}}).tactics, plan_under({}).tactics);
}

TEST(Exclusions, OfEngineAndSessionAddUp) {
  const PinnedPlan plan = plan_under({.exclusions = {"p*"}}, {.exclusions = {"cheap"}});
  EXPECT_THAT(plan.tactics, ElementsAre("dear.one", "dear.one", "dear.one"));
  EXPECT_THAT(plan.warnings, IsEmpty());
}

TEST(Exclusions, WarnWhenOnlyTheReferenceIsLeft) {
  const PinnedPlan plan = plan_under({.exclusions = {"cheap", "dear"}});
  EXPECT_THAT(plan.tactics, ElementsAre("pair.one", "reference"));
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("leave 1 layer only the reference")));
}

TEST(Exclusions, MatchWholeNames) {
  EXPECT_TRUE(matches_tactic("conv.winograd_f[46]*", "conv.winograd_f4_6x16.avx2"));
  EXPECT_TRUE(matches_tactic("*_6x16", "conv.winograd_f4_6x16.avx2"));
  EXPECT_FALSE(matches_tactic("winograd", "conv.winograd_f4_6x16.avx2"));
}

}  // namespace tachy::test
