
#include <gtest/gtest.h>

#include "ops/reference.hpp"

namespace tachy::test {

TEST(Window, SamePaddingCoversTheDilatedKernel) {
  const Attributes attributes{{"auto_pad", "SAME_UPPER"}, {"dilations", Integers{1, 2}}};
  EXPECT_EQ(
      elements(reference("Conv", {filled({1, 1, 1, 6}, 1), filled({1, 1, 1, 3}, 1)}, attributes)),
      (Floats{2, 2, 3, 3, 2, 2}));
}

TEST(Window, OddPaddingGoesToTheNamedEnd) {
  const std::vector inputs{filled({1, 1, 1, 6}, 1), filled({1, 1, 1, 2}, 1)};
  EXPECT_EQ(elements(reference("Conv", inputs, {{"auto_pad", "SAME_UPPER"}})),
            (Floats{2, 2, 2, 2, 2, 1}));
  EXPECT_EQ(elements(reference("Conv", inputs, {{"auto_pad", "SAME_LOWER"}})),
            (Floats{1, 2, 2, 2, 2, 2}));
}

TEST(Window, CeilModeAddsNoPaddingToAverage) {
  const Attributes attributes{{"kernel_shape", Integers{2}},
                              {"strides", Integers{2}},
                              {"ceil_mode", 1},
                              {"count_include_pad", 1}};
  EXPECT_EQ(elements(reference("AveragePool", {tensor({1, 1, 5}, {1, 2, 3, 4, 5})}, attributes)),
            (Floats{1.5, 3.5, 5}));
}

TEST(Window, PaddingNeverWinsAMaximum) {
  const Attributes attributes{{"kernel_shape", Integers{2}}, {"pads", Integers{1, 1}}};
  EXPECT_EQ(elements(reference("MaxPool", {tensor({1, 1, 2}, {-3, -5})}, attributes)),
            (Floats{-3, -3, -5}));
}

TEST(Window, GroupsSeeOnlyTheirChannels) {
  const Tensor input = tensor({1, 2, 2, 1, 1}, {1, 2, 3, 4});
  const Tensor weights = tensor({2, 1, 2, 1, 1}, {1, 10, 100, 1000});
  EXPECT_EQ(elements(reference("Conv", {input, weights, tensor({2}, {0.5, 0})}, {{"group", 2}})),
            (Floats{21.5, 4300}));
}

TEST(Window, RefusesShapesThatDoNotFit) {
  const auto convolving = [](const Shape& input, const Shape& weights) {
    return [=] { reference("Conv", {filled(input, 0), filled(weights, 0)}); };
  };
  EXPECT_THAT(convolving({1, 1, 2}, {1, 1, 3}), is_invalid("a window of 3 does not fit"));
  EXPECT_THAT(convolving({1, 2, 4}, {1, 3, 1}), is_invalid("expected an input of 3 channels"));
  EXPECT_THAT(convolving({1, 1, 4}, {1, 1, 1, 1}), is_invalid("found 1x1x4"));
  EXPECT_THAT(convolving(Shape(6, 1), Shape(6, 1)), is_unsupported("4 dimensions"));
}

}  // namespace tachy::test
