#include <limits>

#include <gtest/gtest.h>

#include "ops/reference.hpp"

namespace tachy::test {

TEST(Slice, RunsBackwardsToEitherExtreme) {
  using Limits = std::numeric_limits<std::int64_t>;
  const auto backwards = [](std::int64_t end, std::int64_t step) {
    return elements(reference("Slice", {tensor({4}, {1, 2, 3, 4}), integers({-1}), integers({end}),
                                        integers({0}), integers({step})}));
  };
  EXPECT_EQ(backwards(Limits::min(), -1), (Floats{4, 3, 2, 1}));
  EXPECT_EQ(backwards(Limits::max(), -1), Floats{});
  EXPECT_EQ(backwards(Limits::min(), Limits::min()), Floats{4});
  EXPECT_THAT([&] { backwards(0, 0); }, is_invalid("step"));
}

TEST(Resize, PlacesSamplesByItsMode) {
  const auto resized = [](const char* coordinates) {
    return elements(
        reference("Resize", {tensor({1, 1, 1, 2}, {0, 3}), {}, {}, integers({1, 1, 1, 4})},
                  {{"mode", "linear"}, {"coordinate_transformation_mode", coordinates}}));
  };
  EXPECT_EQ(resized("half_pixel"), (Floats{0, 0.75, 2.25, 3}));
  EXPECT_EQ(resized("pytorch_half_pixel"), (Floats{0, 0.75, 2.25, 3}));
  EXPECT_EQ(resized("asymmetric"), (Floats{0, 1.5, 3, 3}));
  EXPECT_THAT(resized("align_corners"), testing::Pointwise(testing::FloatEq(), Floats{0, 1, 2, 3}));
}

TEST(Resize, RefusesImpossibleScales) {
  for (const float scale : {0.0F, -1.0F, 1e30F, std::numeric_limits<float>::quiet_NaN()}) {
    EXPECT_THAT([&] { reference("Resize", {filled({2}, 0), {}, filled({1}, scale)}); },
                is_invalid("cannot scale"));
  }
}

TEST(Pad, CropsBeforeItReflects) {
  EXPECT_EQ(elements(reference("Pad", {tensor({4}, {1, 2, 3, 4}), integers({-1, 5})},
                               {{"mode", "reflect"}})),
            (Floats{2, 3, 4, 3, 2, 3, 4, 3}));
}

TEST(Reshape, RefusesShapesOfAnotherSize) {
  for (const Integers& shape : {Integers{4, -1}, {-1, -1}, {-2, 3}, {2, 3, 0}, {7}}) {
    EXPECT_THAT([&] { reference("Reshape", {filled({2, 3}, 0), integers(shape)}); },
                is_invalid("cannot reshape 2x3"));
  }
}

TEST(Concat, TakesEmptyPartsButNoMisfits) {
  const Tensor column = tensor({2, 1}, {1, 2});
  EXPECT_EQ(elements(reference("Concat", {column, filled({2, 0}, 0), column}, {{"axis", 1}})),
            (Floats{1, 1, 2, 2}));
  EXPECT_THAT([&] { reference("Concat", {column, filled({2}, 0)}, {{"axis", 1}}); },
              is_invalid("cannot join float32 2x1 and float32 2"));
}

}  // namespace tachy::test
