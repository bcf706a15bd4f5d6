#include "base/shape.hpp"

#include <gtest/gtest.h>

#include "support/errors.hpp"

namespace tachy::test {

TEST(Shape, CountsElementsExactly) {
  EXPECT_EQ(element_count(Shape{}), 1);
  EXPECT_EQ(element_count(Shape{4096, 768, 2304}), 7'247'757'312);
  EXPECT_EQ(element_count(Shape{3, 0, 5}), 0);
}

TEST(Shape, RefusesImpossibleSizes) {
  EXPECT_THAT([] { element_count(Shape{2, -1}); }, is_invalid("negative size"));
  EXPECT_THAT([] { element_count(Shape{0, 1LL << 32, 1LL << 32}); }, is_invalid("too many"));
}

TEST(Shape, BroadcastsAsNumPyDoes) {
  EXPECT_EQ(broadcast_shapes({8, 1, 6, 1}, {7, 1, 5}), (Shape{8, 7, 6, 5}));
  EXPECT_EQ(broadcast_shapes({1}, {0}), Shape{0});
  EXPECT_EQ(broadcast_strides({7, 1, 5}, {5, 5, 1}, {8, 7, 6, 5}), (Strides{0, 5, 0, 1}));
  EXPECT_THAT([] { broadcast_shapes({2, 3}, {4}); }, is_invalid("2x3 and 4"));
}

TEST(Shape, CountsAxesFromEitherEnd) {
  EXPECT_EQ(normalize_axis(-1, 4), 3U);
  EXPECT_THAT([] { normalize_axis(4, 4); }, is_invalid("axis 4"));
}

}  // namespace tachy::test
