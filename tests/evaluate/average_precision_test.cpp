#include "evaluate/average_precision.hpp"

#include <gtest/gtest.h>

namespace tachy::test {
namespace {

Prediction found_at(float left, float right, float score) {
  return {.score = score, .box = Box{left, 0, right, 10}};
}

TEST(AveragePrecision, InterpolatesAtEachOfTheHundredAndOneRecalls) {
  AveragePrecision precision;
  // A hit, the same object again, and a hit with an IoU of 0.72.
  precision.add(
      std::vector<LabelledBox>{{0, {0, 0, 10, 10}}, {0, {20, 0, 10, 10}}},
      std::vector{found_at(0, 10, 0.9F), found_at(0, 10, 0.8F), found_at(20, 27.2F, 0.7F)});
  const ClassPrecision result = precision.by_class().at(0);
  const double with_both = (51 + 50 * 2.0 / 3) / 101;
  EXPECT_NEAR(result.at_50, with_both, 1e-12);
  EXPECT_NEAR(result.at_50_95, (with_both + 51.0 / 101) / 2, 1e-12);
}

TEST(AveragePrecision, WhatLiesInACrowdDoesNotCount) {
  AveragePrecision precision;
  precision.add(std::vector<LabelledBox>{{0, {50, 0, 40, 10}, true}, {0, {0, 0, 10, 10}}},
                std::vector{found_at(50, 55, 0.9F), found_at(60, 65, 0.8F), found_at(0, 10, 0.7F)});
  EXPECT_EQ(precision.by_class().at(0).objects, 1);
  EXPECT_DOUBLE_EQ(precision.by_class().at(0).at_50_95, 1);
}

}  // namespace
}  // namespace tachy::test
