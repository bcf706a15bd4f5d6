// What a model's data can get wrong at run time must be an error, never a stray access.
#include <gtest/gtest.h>

#include "ops/reference.hpp"

namespace tachy::test {
namespace {

auto running(std::string_view op, const std::vector<Tensor>& inputs,
             const Attributes& attributes = {}) {
  return [=] { reference(op, inputs, attributes); };
}

}  // namespace

TEST(Refusal, IndicesOutOfRange) {
  const Tensor data = filled({2, 2}, 0);
  const Tensor beyond = tensor<std::int64_t>({1, 2}, {0, 2});
  const auto out_of_range = is_invalid("index 2 is out of range");
  EXPECT_THAT(running("GatherND", {data, beyond}), out_of_range);
  EXPECT_THAT(running("ScatterND", {data, beyond, filled({1}, 0)}), out_of_range);
  EXPECT_THAT(running("ScatterElements", {data, beyond, filled({1, 2}, 0)}), out_of_range);
  EXPECT_THAT(running("NegativeLogLikelihoodLoss", {data, integers({0, 2})}), out_of_range);
  EXPECT_THAT(running("RoiAlign", {filled({2, 1, 1, 1}, 0), filled({1, 4}, 0), integers({2})}),
              out_of_range);
}

TEST(Refusal, LengthsBeyondTheData) {
  const Tensor one = filled({1, 1, 1}, 0);
  EXPECT_THAT(running("RNN", {one, one, one, {}, tensor<std::int32_t>({1}, {2})}),
              is_invalid("lengths from 0 to 1, found 2"));
  EXPECT_THAT(running("ReverseSequence", {one, integers({-1})}),
              is_invalid("lengths from 0 to 1, found -1"));
  EXPECT_THAT(running("TopK", {one, integers({2})}), is_invalid("K from 0 to 1, found 2"));
  EXPECT_THAT(running("TensorScatter", {one, one, integers({1})}),
              is_invalid("cannot write 1 entries at 1"));
}

TEST(Refusal, EquationsThatDoNotFit) {
  const auto contracting = [](const char* equation) {
    return running("Einsum", {filled({2, 3}, 0)}, {{"equation", equation}});
  };
  EXPECT_THAT(contracting("ij,jk"), is_invalid("is not one of 1 inputs"));
  EXPECT_THAT(contracting("ijk"), is_invalid("does not fit the shape 2x3"));
  EXPECT_THAT(contracting("ii"), is_invalid("has the size 3"));
  EXPECT_THAT(contracting("i?"), is_invalid("expected letters"));
  EXPECT_THAT(contracting("ij->k"), is_invalid("has one that no input has"));
}

}  // namespace tachy::test
