#include "evaluate/average_precision.hpp"

#include <gtest/gtest.h>

#include "evaluate/similarity.hpp"

namespace tachy::test {
namespace {

Prediction found_at(float left, float right, float score) {
  return {.score = score, .box = Box{left, 0, right, 10}};
}

void add(AveragePrecision& precision, const std::vector<LabelledObject>& objects,
         const std::vector<Prediction>& found) {
  std::vector<GroundTruth> truths;
  truths.reserve(objects.size());
  for (const LabelledObject& each : objects)
    truths.push_back({each.class_id, each.is_crowd, each.is_crowd});
  precision.add(truths, found, [&](std::size_t ours, std::size_t theirs) {
    return box_similarity(found[ours].box.value_or(Box{}), objects[theirs]);
  });
}

TEST(AveragePrecision, InterpolatesAtEachOfTheHundredAndOneRecalls) {
  AveragePrecision precision;
  // A hit, the same object again, and a hit with an IoU of 0.72.
  add(precision, std::vector<LabelledObject>{{0, {0, 0, 10, 10}}, {0, {20, 0, 10, 10}}},
      std::vector{found_at(0, 10, 0.9F), found_at(0, 10, 0.8F), found_at(20, 27.2F, 0.7F)});
  const ClassPrecision result = precision.by_class().at(0);
  const double with_both = (51 + 50 * 2.0 / 3) / 101;
  EXPECT_NEAR(result.at_50, with_both, 1e-12);
  EXPECT_NEAR(result.at_50_95, (with_both + 51.0 / 101) / 2, 1e-12);
}

TEST(AveragePrecision, UltralyticsTakesTheTrapezoidsUnderTheEnvelope) {
  AveragePrecision precision(Protocol::ultralytics);
  // A hit, a miss and a hit, of three objects: precision 1 up to a recall of 1/3, and 2/3 up to
  // 2/3.
  add(precision, {{0, {0, 0, 10, 10}}, {0, {20, 0, 10, 10}}, {0, {90, 0, 10, 10}}},
      {found_at(0, 10, 0.9F), found_at(50, 60, 0.8F), found_at(20, 30, 0.7F)});
  EXPECT_NEAR(precision.by_class().at(0).at_50_95, (33.5 + 33 * 2.0 / 3) / 100, 1e-12);
}

TEST(AveragePrecision, WhatLiesInACrowdDoesNotCount) {
  AveragePrecision precision;
  add(precision, std::vector<LabelledObject>{{0, {50, 0, 40, 10}, true}, {0, {0, 0, 10, 10}}},
      std::vector{found_at(50, 55, 0.9F), found_at(60, 65, 0.8F), found_at(0, 10, 0.7F)});
  EXPECT_EQ(precision.by_class().at(0).objects, 1);
  EXPECT_DOUBLE_EQ(precision.by_class().at(0).at_50_95, 1);
}

}  // namespace
}  // namespace tachy::test
