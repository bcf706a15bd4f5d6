#include "base/exact_math.hpp"

#include <array>
#include <cmath>
#include <limits>

#include <gtest/gtest.h>

namespace tachy::test {
namespace {

constexpr double endless = std::numeric_limits<double>::infinity();
constexpr double no_number = std::numeric_limits<double>::quiet_NaN();
constexpr std::array edge_values{0.0, -0.0, 1.0, -1.0,  0.5,    -0.5,    2.0,      -2.0,
                                 3.0, -3.0, 0.3, 1e300, -1e300, endless, -endless, no_number};

testing::AssertionResult agrees(double found, double expected, double tolerance) {
  const bool same = std::isnan(expected)
                        ? std::isnan(found)
                        : found == expected || std::fabs(found / expected - 1) <= tolerance;
  if (same) return testing::AssertionSuccess();
  return testing::AssertionFailure() << found << " is not " << expected;
}

/// On the edge values, and from 1e-20 to `limit` on both sides of zero.
void expect_like_libm(double (*ours)(double), double (*theirs)(double), double limit,
                      double tolerance) {
  for (const double x : edge_values) EXPECT_TRUE(agrees(ours(x), theirs(x), tolerance)) << x;
  for (int step = 0; step <= 20'000; ++step) {
    const double x = limit * std::pow(1e-20 / limit, step / 20'000.0);
    ASSERT_TRUE(agrees(ours(x), theirs(x), tolerance)) << x;
    ASSERT_TRUE(agrees(ours(-x), theirs(-x), tolerance)) << -x;
  }
}

}  // namespace

TEST(ExactMath, AgreesWithTheCLibrary) {
  expect_like_libm(exact::exp, std::exp, 700, 1e-15);
  expect_like_libm(exact::sin, std::sin, 1e7, 2e-15);
  expect_like_libm(exact::cos, std::cos, 1e7, 2e-15);
  expect_like_libm(exact::sin, std::sin, 1e250, 2e-15);
  expect_like_libm(exact::atan, std::atan, 1e20, 2e-15);
  expect_like_libm(exact::expm1, std::expm1, 700, 2e-15);
  expect_like_libm(exact::log, std::log, 1e30, 1e-15);
  expect_like_libm(exact::log1p, std::log1p, 1e30, 2e-15);
  expect_like_libm(exact::tanh, std::tanh, 50, 2e-15);
  expect_like_libm(exact::erf, std::erf, 30, 5e-15);
  expect_like_libm(exact::erfc, std::erfc, 26, 1e-12);
}

TEST(ExactMath, PowersFollowTheCStandard) {
  for (const double base : edge_values) {
    for (const double exponent : edge_values) {
      EXPECT_TRUE(agrees(exact::pow(base, exponent), std::pow(base, exponent), 1e-12))
          << base << " ^ " << exponent;
    }
  }
  EXPECT_EQ(exact::pow(3, 20), 3486784401);
  EXPECT_EQ(exact::pow(4, -1.5), 0.125);
}

}  // namespace tachy::test
