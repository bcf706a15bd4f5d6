
#include <gtest/gtest.h>

#include "ops/reference.hpp"
#include "support/graph_builder.hpp"

namespace tachy::test {
namespace {

std::int64_t macs_of(std::string_view op, const Shape& left, const Shape& right,
                     const Attributes& attributes = {}) {
  GraphBuilder builder;
  const Graph graph = builder.finish(
      {builder.add(op, {builder.input("left", left), builder.input("right", right)}, attributes)});
  return graph.work(graph.layers[0].main()).macs;
}

}  // namespace

TEST(Macs, GroupsDivideAConvolution) {
  const Integers pads{1, 1, 1, 1};
  EXPECT_EQ(macs_of("Conv", {1, 8, 8, 8}, {8, 1, 3, 3}, {{"pads", pads}, {"group", 8}}), 4'608);
  EXPECT_EQ(macs_of("Conv", {1, 8, 8, 8}, {8, 4, 3, 3}, {{"pads", pads}, {"group", 2}}), 18'432);
}

TEST(Macs, DilationAddsNoTaps) {
  const Attributes attributes{{"dilations", Integers{2, 2}}, {"auto_pad", "SAME_UPPER"}};
  EXPECT_EQ(macs_of("Conv", {1, 16, 16, 16}, {16, 16, 3, 3}, attributes), 589'824);
}

TEST(Macs, AttentionCountsBothProducts) {
  EXPECT_EQ(macs_of("MatMul", {1, 2, 400, 32}, {1, 2, 32, 400}), 10'240'000);
  EXPECT_EQ(macs_of("MatMul", {1, 2, 400, 400}, {1, 2, 400, 64}), 20'480'000);
}

TEST(Macs, FollowBroadcastsVectorsAndTranspositions) {
  EXPECT_EQ(macs_of("MatMul", {2, 1, 3, 5}, {7, 5, 11}), 2 * 7 * 3 * 5 * 11);
  EXPECT_EQ(macs_of("MatMul", {5}, {7, 5, 11}), 7 * 5 * 11);
  EXPECT_EQ(macs_of("Gemm", {5, 3}, {11, 5}, {{"transA", 1}, {"transB", 1}}), 3 * 5 * 11);
}

TEST(Macs, AreExactOrAnError) {
  EXPECT_EQ(macs_of("MatMul", {1, 4096, 768}, {768, 2304}), 7'247'757'312);
  const Shape huge{1 << 22, 1 << 22};
  EXPECT_THAT([&] { macs_of("MatMul", huge, huge); }, is_invalid("does not fit in 64 bits"));
}

}  // namespace tachy::test
