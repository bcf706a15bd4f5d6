#include "runtime/layout.hpp"

#include <gtest/gtest.h>

#include "runtime/loop_nest.hpp"
#include "support/random_graph.hpp"

namespace tachy::test {
namespace {

/// Where each element lies, in logical order.
std::vector<std::int64_t> offsets_of(const Shape& shape, const Strides& strides) {
  std::vector<std::int64_t> offsets{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<std::int64_t> longer;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t at = 0; at < shape[axis]; ++at)
        longer.push_back(offset + at * strides[axis]);
    }
    offsets = longer;
  }
  return offsets;
}

/// Four sizes whose product is 24.
Shape shape_of_24(RandomGraph& draw) {
  Shape shape(4, 1);
  for (const int factor : {2, 2, 2, 3})
    shape[static_cast<std::size_t>(draw.between(0, 3))] *= factor;
  return shape;
}

/// Dense, or with gaps, repeats and reversals.
Strides any_strides(RandomGraph& draw, const Shape& shape) {
  const auto order = draw.permutation(shape.size());
  Strides strides = draw.one_in(2) ? row_major_strides(shape)
                                   : dense_strides(shape, {order.begin(), order.end()});
  for (std::int64_t& stride : strides) stride *= draw.pick({1, 1, 1, 1, 1, 2, 0, -1});
  return strides;
}

}  // namespace

TEST(Layout, PixelsAreRowsOfChannelsAnEvenDistanceApart) {
  const Shape shape{2, 8, 3, 5};
  const Layout pixels = Layout::pixels(4);
  EXPECT_EQ(dense_strides(shape, pixels.order()), (Strides{120, 1, 40, 8}));
  EXPECT_EQ(order_of(shape, {120, 1, 40, 8}), pixels.order());

  const Strides some_channels{300, 1, 100, 20};
  EXPECT_TRUE(pixels.admits(shape, some_channels));
  EXPECT_EQ(pixels.row_stride(shape, some_channels), 20);

  const Strides cropped{240, 1, 80, 8};
  EXPECT_FALSE(pixels.admits(shape, cropped));
  EXPECT_TRUE(Layout::lines(pixels.order()).admits(shape, cropped));

  EXPECT_FALSE(Layout::lines(pixels.order()).admits(shape, row_major_strides(shape)));
  EXPECT_TRUE(Layout::any(pixels.order()).admits(shape, row_major_strides(shape)));
}

TEST(Layout, IgnoresTheStrideOfAnAxisOfSizeOne) {
  EXPECT_TRUE(Layout::pixels(4).admits({1, 8, 1, 1}, {77, 1, -3, 0}));
  EXPECT_TRUE(Layout::pixels(4).admits({1, 1, 3, 5}, {77, 15, 5, 1}));
  EXPECT_TRUE(Layout::row_major(3).admits({3, 1, 5}, {5, 77, 1}));
}

TEST(Layout, FindsStridesForAReshapeWheneverThereAreAny) {
  RandomGraph draw;
  for (int attempt = 0; attempt < 2000; ++attempt) {
    const Shape from = shape_of_24(draw);
    const Shape to = shape_of_24(draw);
    const Strides strides = any_strides(draw, from);
    const auto offsets = offsets_of(from, strides);

    // The only candidate: the distance from the first element to its neighbour on each axis.
    Strides candidate = row_major_strides(to);
    for (std::int64_t& step : candidate) step = offsets[static_cast<std::size_t>(step % 24)];
    const auto found = reshaped_strides(from, strides, to);
    ASSERT_EQ(found.has_value(), offsets_of(to, candidate) == offsets) << attempt;
    ASSERT_EQ(offsets_of(to, found.value_or(candidate)), offsets_of(to, candidate)) << attempt;
  }
}

TEST(LoopNest, MergesTheAxesThatAllTensorsWalkEvenly) {
  const LoopNest nest({2, 1, 3, 4}, row_major_order(4), {{12, 99, 4, 1}, {0, 0, 4, 1}});
  ASSERT_EQ(nest.loops().size(), 2);
  EXPECT_EQ(nest.loops()[0].strides, (Strides{12, 0}));
  EXPECT_EQ(nest.loops()[1].count, 12);
}

TEST(LoopNest, VisitsEveryElementInOrder) {
  RandomGraph draw;
  for (int attempt = 0; attempt < 300; ++attempt) {
    const Shape shape = shape_of_24(draw);
    const std::vector tensors{any_strides(draw, shape), any_strides(draw, shape)};
    const LoopNest nest(shape, row_major_order(4), tensors);
    for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
      std::vector<std::int64_t> visited(static_cast<std::size_t>(nest.count()));
      std::int64_t position = 0;
      for (std::int64_t& offset : visited) offset = nest.offset(position++, tensor);
      ASSERT_EQ(visited, offsets_of(shape, tensors[tensor])) << attempt;
    }
  }
}

}  // namespace tachy::test
