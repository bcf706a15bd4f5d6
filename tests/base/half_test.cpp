#include "base/half.hpp"

#include <cmath>
#include <cstdint>
#include <limits>

#include <gtest/gtest.h>

namespace tachy::test {
namespace {

/// Each finite value converts back to itself, and each midpoint to its even neighbour.
template <class Format>
void expect_nearest_even(std::uint16_t infinity_bits) {
  for (std::uint16_t bits = 0; bits + 1 < infinity_bits; ++bits) {
    const auto low = static_cast<double>(Format{bits});
    const auto high = static_cast<double>(Format{static_cast<std::uint16_t>(bits + 1)});
    const double middle = (low + high) / 2;
    ASSERT_EQ(Format::nearest(low).bits, bits);
    ASSERT_EQ(Format::nearest(-low).bits, bits + 0x8000);
    ASSERT_EQ(Format::nearest(middle).bits, bits + bits % 2);
    ASSERT_EQ(Format::nearest(std::nextafter(middle, low)).bits, bits);
    ASSERT_EQ(Format::nearest(std::nextafter(middle, high)).bits, bits + 1);
  }
}

}  // namespace

TEST(Half, HasTheValuesOfTheStandard) {
  EXPECT_EQ(static_cast<double>(Float16{0x4000}), 2);
  EXPECT_EQ(static_cast<double>(Float16{0xFBFF}), -65504);
  EXPECT_EQ(static_cast<double>(Float16{0x0001}), 0x1p-24);
  EXPECT_EQ(static_cast<double>(BFloat16{0x3FC0}), 1.5);
  EXPECT_EQ(static_cast<double>(BFloat16{0x0001}), 0x1p-133);
  EXPECT_TRUE(std::isinf(static_cast<double>(Float16{0x7C00})));
  EXPECT_TRUE(std::isnan(static_cast<double>(BFloat16{0x7F81})));
}

TEST(Half, RoundsToNearestEven) {
  expect_nearest_even<Float16>(0x7C00);
  expect_nearest_even<BFloat16>(0x7F80);
}

TEST(Half, OverflowsToInfinityAndHasOneNan) {
  EXPECT_EQ(Float16::nearest(65519.9).bits, 0x7BFF);
  EXPECT_EQ(Float16::nearest(65520).bits, 0x7C00);
  EXPECT_EQ(Float16::nearest(-1e300).bits, 0xFC00);
  EXPECT_EQ(Float16::nearest(-std::numeric_limits<double>::quiet_NaN()).bits, 0x7E00);
}

}  // namespace tachy::test
