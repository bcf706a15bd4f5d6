#include "base/float_mode.hpp"

#include <cfenv>

#include <gtest/gtest.h>

#include "support/float_probes.hpp"

namespace tachy::test {

TEST(FloatMode, NestsAndRestores) {
  EXPECT_FALSE(flushes_denormals());
  {
    const FloatMode outer(FloatMode::Denormals::flush);
    EXPECT_TRUE(flushes_denormals());
    {
      const FloatMode inner(FloatMode::Denormals::keep);
      EXPECT_FALSE(flushes_denormals());
    }
    EXPECT_TRUE(flushes_denormals());
  }
  EXPECT_FALSE(flushes_denormals());
}

TEST(FloatMode, RoundsToNearestWhateverTheHostChose) {
  std::fesetround(FE_UPWARD);
  for (const auto denormals : {FloatMode::Denormals::keep, FloatMode::Denormals::flush}) {
    {
      const FloatMode mode(denormals);
      EXPECT_FALSE(rounds_upward());
    }
    EXPECT_TRUE(rounds_upward());
  }
  std::fesetround(FE_TONEAREST);
}

}  // namespace tachy::test
