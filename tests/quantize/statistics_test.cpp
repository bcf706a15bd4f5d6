#include "quantize/statistics.hpp"

#include <limits>
#include <numeric>

#include <gtest/gtest.h>

#include "support/tensors.hpp"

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

TEST(ChannelStatistics, MomentsAreExactBesideALargeMean) {
  ChannelStatistics channels(true);
  channels.add(test::tensor<float>({1, 2, 5}, {4097, 4095, 4096, 4098, 4094, 0, 0, 0, 0, -5}));
  EXPECT_EQ(channels.means(), (std::vector<double>{4096, -1}));
  EXPECT_EQ(channels.variances(), (std::vector<double>{2, 4}));
}

TEST(ChannelStatistics, OnlyAChannelWhoseMaximaVaryGetsHeadroom) {
  ChannelStatistics channels(true);
  for (int sample = 0; sample < 50; ++sample) {
    channels.add(test::tensor<float>({1, 2, 2}, {-1, 6, 0, sample == 7 ? 6.0F : 0.0F}));
  }
  const std::vector<Range> limits = channels.limits(std::numeric_limits<double>::infinity());
  EXPECT_EQ(limits[0], (Range{-1, 6}));
  EXPECT_EQ(limits[1].low, 0);
  EXPECT_GT(limits[1].high, 12);
  // The mean is 2.5, and the deviation 3.5.
  EXPECT_EQ(channels.limits(0.5)[0], (Range{0, 4.25}));
}

}  // namespace
}  // namespace tachy::quantize
