#include "pictures/mask.hpp"

#include <random>

#include <gtest/gtest.h>

#include "datasets/coco_masks.hpp"
#include "tasks/masks.hpp"

namespace tachy::test {
namespace {

Tensor random_pixels(Extent size, std::mt19937& random) {
  Tensor pixels(DataType::boolean, {size.height, size.width});
  const auto tenths = random() % 11;
  for (bool& pixel : pixels.mutable_values<bool>()) pixel = random() % 10 < tenths;
  return pixels;
}

Extent random_extent(std::mt19937& random, unsigned most) {
  return {static_cast<std::int64_t>(1 + random() % most),
          static_cast<std::int64_t>(1 + random() % most)};
}

TEST(Mask, OperationsAgreeWithThoseOnPixels) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Extent size = random_extent(random, 12);
    const Tensor first = random_pixels(size, random);
    const Tensor second = random_pixels(size, random);
    const Mask a = mask_of(first);
    const Mask b = mask_of(second);
    const Tensor either = tensor_of(united(a, b));
    const Tensor only_first = tensor_of(without(a, b));
    const Tensor turned = tensor_of(transposed(a));
    std::int64_t area = 0;
    std::int64_t shared = 0;
    for (std::int64_t at = 0; at < size.height * size.width; ++at) {
      const bool in_a = first.values<bool>()[at];
      const bool in_b = second.values<bool>()[at];
      area += static_cast<int>(in_a);
      shared += static_cast<int>(in_a && in_b);
      ASSERT_EQ(either.values<bool>()[at], in_a || in_b);
      ASSERT_EQ(only_first.values<bool>()[at], in_a && !in_b);
      ASSERT_EQ(turned.values<bool>()[at % size.width * size.height + at / size.width], in_a);
    }
    EXPECT_EQ(area_of(a), area);
    EXPECT_EQ(shared_area(a, b), shared);
  }
}

TEST(Mask, SurvivesItsOutlineAndItsCounts) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const Mask mask = mask_of(random_pixels(random_extent(random, 24), random));
    EXPECT_EQ(fill_as_coco(outline_of(mask), mask.size), mask);
    EXPECT_EQ(transposed(mask_by_columns(parse_coco_counts(coco_counts_of(mask)), mask.size)),
              mask);
  }
}

/// Under the sanitizers, this also shows that no tap leaves the prototypes.
TEST(MaskDecoder, PositivePrototypesFillTheBoxAsFarAsTheInputShowsIt) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Extent cells = random_extent(random, 9);
    const Extent input{4 * cells.height, 4 * cells.width};
    const Extent resized = random_extent(random, 40);
    const Extent picture{2 * resized.height, 2 * resized.width};
    Tensor prototypes(DataType::float32, {1, 1, cells.height, cells.width});
    for (float& value : prototypes.mutable_values<float>())
      value = static_cast<float>(1 + random() % 9);
    MaskDecoder decoder(prototypes, {picture, input, resized, (input.height - resized.height) / 2,
                                     (input.width - resized.width) / 2});
    const Box all{-5, -5, 100, 100};
    EXPECT_EQ(area_of(decoder.mask(std::vector{1.0F}, all)),
              4 * std::min(input.height, resized.height) * std::min(input.width, resized.width));
    EXPECT_EQ(area_of(decoder.mask(std::vector{-1.0F}, all)), 0);
  }
}

}  // namespace
}  // namespace tachy::test
