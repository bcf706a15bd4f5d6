#include "ledger/totals.hpp"

#include <limits>

#include <gtest/gtest.h>

#include "support/errors.hpp"

namespace tachy::test {

TEST(Totals, KeepsModelAndExecutedMacsApart) {
  const Totals totals = add_up(
      {.rows = {{.model_macs = 36, .executed_macs = 16}, {.model_macs = 5, .executed_macs = 8}}});
  EXPECT_EQ(totals.model_macs.value(), 41);
  EXPECT_TRUE(totals.model_macs.complete);
  EXPECT_EQ(totals.executed_macs.value(), 24);
}

TEST(Totals, NeverPassesAnUnknownOffAsZero) {
  const Totals partial = add_up({.rows = {{.model_macs = 7}, {}}});
  EXPECT_EQ(partial.model_macs.value(), 7);
  EXPECT_FALSE(partial.model_macs.complete);
  EXPECT_EQ(partial.executed_macs.value(), std::nullopt);
  EXPECT_EQ(add_up({.omitted = {{"n", "Mystery", "unknown"}}}).model_macs.value(), std::nullopt);
  EXPECT_EQ(add_up({}).model_macs.value(), 0);
}

TEST(Totals, RefusesToWrap) {
  const Ledger huge{
      .rows = {{.model_macs = std::numeric_limits<std::int64_t>::max()}, {.model_macs = 1}}};
  EXPECT_THAT([&] { add_up(huge); }, is_invalid("64 bits"));
}

TEST(Totals, CountsTwoOperationsPerMac) {
  EXPECT_EQ(tera_ops_per_second(3'000'000'000, 2.0), 3.0);
  EXPECT_EQ(tera_ops_per_second(1, 0.0), std::nullopt);
}

}  // namespace tachy::test
