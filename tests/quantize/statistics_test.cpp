#include "quantize/statistics.hpp"

#include <limits>
#include <numeric>

#include <gtest/gtest.h>

namespace tachy::quantize {
namespace {

TEST(Distribution, APercentileLeavesOutItsShareAtEachEnd) {
  std::vector<float> values(20001);
  std::iota(values.begin(), values.end(), -10000.0F);
  Distribution distribution(true);
  EXPECT_EQ(distribution.range(99), std::nullopt);
  distribution.add(values);
  EXPECT_EQ(distribution.range(100), (Range{-10000, 10000}));
  // 2,000 numbers lie beyond 8,000, and a bin is at most 1/32 wide.
  const Range range = distribution.range(90).value_or(Range{});
  for (const float end : {-range.low, range.high}) {
    EXPECT_GE(end, 8000);
    EXPECT_LE(end, 8250);
  }
}

TEST(Distribution, OneNumberThatIsNotFiniteMakesTheRangeInfinite) {
  using Limits = std::numeric_limits<float>;
  for (const float odd : {Limits::quiet_NaN(), -Limits::quiet_NaN(), -Limits::infinity()}) {
    Distribution distribution(true);
    distribution.add(std::vector<float>(1000, 1));
    distribution.add({&odd, 1});
    EXPECT_EQ(distribution.range(99), (Range{-Limits::infinity(), Limits::infinity()}));
  }
}

}  // namespace
}  // namespace tachy::quantize
