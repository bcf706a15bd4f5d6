#include "evaluate/task_distance.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "ops/compose.hpp"
#include "support/tensors.hpp"

namespace tachy {
namespace {

TEST(TaskDistance, ClassesDifferByTheProbabilityThatMoves) {
  const std::vector<float> reference{0.5F, 0.25F, 0.25F};
  EXPECT_EQ(class_distance(reference, reference).value(), 0);
  EXPECT_EQ(class_distance(reference, std::vector{0.25F, 0.25F, 0.5F}).value(), 0.25);
  EXPECT_EQ(class_distance(reference, {}).value(), 1);
}

TEST(TaskDistance, ABoxAgreesByItsOverlapTimesTheRatioOfTheScores) {
  const auto only = [](const Prediction& box) { return Detections{{box}, {box}}; };
  const Detections reference = only({1, "", 0.8F, Box{0, 0, 10, 10}});
  EXPECT_EQ(box_distance(reference, reference).value(), 0);
  EXPECT_NEAR(box_distance(reference, only({1, "", 0.4F, Box{0, 0, 10, 5}})).value(), 0.75, 1e-6);
  EXPECT_EQ(box_distance(reference, only({2, "", 0.8F, Box{0, 0, 10, 10}})).value(), 1);
  EXPECT_EQ(box_distance(reference, {}).value(), 1);
}

TEST(TaskDistance, ANearTieInTheSuppressionHardlyCounts) {
  const auto pair_of = [](float left, float right) {
    const Prediction first{0, "", left, Box{0, 0, 10, 10}};
    const Prediction second{0, "", right, Box{3, 0, 13, 10}};
    return Detections{{left > right ? first : second}, {first, second}};
  };
  EXPECT_NEAR(box_distance(pair_of(0.5F, 0.495F), pair_of(0.495F, 0.5F)).value(), 0.01, 1e-6);
}

double relative_distance(const Tensor& reference, const Tensor& actual, bool is_selection) {
  const TensorSketch sketch(reference, is_selection, 1);
  return std::sqrt(sketch.squared_distance({actual, is_selection, 1}).value());
}

TEST(TaskDistance, TheOrderOfSelectedRowsDoesNotCountButTheirValuesDo) {
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    std::mt19937 generator(seed);
    const auto rows = static_cast<std::int64_t>(20 + generator() % 300);
    const Tensor reference = test::random_tensor({1, rows, 12}, seed);
    std::vector<std::int64_t> order(rows);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, generator);
    const Tensor shuffled = ops::apply_operator("Gather", {reference, test::integers(order)},
                                                {{"axis", std::int64_t{1}}});
    const Tensor scaled = ops::apply_operator("Mul", {shuffled, test::filled({1}, 1.1F)});
    EXPECT_EQ(relative_distance(reference, shuffled, true), 0);
    EXPECT_GT(relative_distance(reference, shuffled, false), 1);
    EXPECT_NEAR(relative_distance(reference, scaled, true), 0.1, 1e-4);
    EXPECT_EQ(relative_distance(reference, test::filled({1, 0, 12}, 0), true), 1);
  }
}

TEST(TaskDistance, ASketchOfALargeTensorSeesEveryColumn) {
  const Tensor reference = test::filled({1 << 15, 6}, 1);
  for (std::size_t column = 0; column < 6; ++column) {
    Tensor actual = reference.clone();
    const std::span<float> values = actual.mutable_values<float>();
    for (std::size_t index = column; index < values.size(); index += 6) values[index] = 0;
    EXPECT_NEAR(relative_distance(reference, actual, false), std::sqrt(1.0 / 6), 1e-3);
  }
}

TEST(TaskDistance, OnlyANewNaNIsInfinitelyFar) {
  const Tensor sound = test::tensor<float>({2, 1}, {1, 2});
  const Tensor spoilt = test::tensor<float>({2, 1}, {1, std::numeric_limits<float>::quiet_NaN()});
  for (const bool is_selection : {false, true}) {
    EXPECT_TRUE(std::isinf(relative_distance(sound, spoilt, is_selection)));
    EXPECT_EQ(relative_distance(spoilt, spoilt, is_selection), 0);
  }
}

}  // namespace
}  // namespace tachy
