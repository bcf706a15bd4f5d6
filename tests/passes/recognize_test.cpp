#include <limits>
#include <numbers>

#include "passes/fixture.hpp"

namespace tachy::test {

class Recognize : public PassTest {
 protected:
  ValueId times(ValueId a, ValueId b) { return add("Mul", {a, b}); }
  ValueId plus(ValueId a, ValueId b) { return add("Add", {a, b}); }
  ValueId erf_of(ValueId x) {
    return add("Erf", {add("Div", {x, scalar(std::numbers::sqrt2_v<float>)})});
  }

  ValueId mean(ValueId x, const Shape& axes) {
    return add("ReduceMean", {x, constant(integers(axes))});
  }
  ValueId centre(ValueId x, const Shape& axes) { return add("Sub", {x, mean(x, axes)}); }
  ValueId normalize(ValueId centred, const Shape& axes) {
    const ValueId variance = mean(add("Pow", {centred, scalar(2)}), axes);
    return add("Div", {centred, add("Sqrt", {plus(variance, scalar(0.1F))})});
  }
};

TEST_F(Recognize, Silu) {
  const ValueId x = input("x", {-1, 8});
  const Graph graph = optimized({times(x, add("Sigmoid", {x})), times(add("Sigmoid", {x}), x)});
  ASSERT_THAT(layers_of(graph), ElementsAre("Silu", "Silu"));
  EXPECT_THAT(source_names(graph.layers[0]), ElementsAre("Sigmoid_0", "Mul_1"));
}

TEST_F(Recognize, GeluInEveryAssociation) {
  const ValueId x = input("x", {4, 8});
  const ValueId half = scalar(0.5);
  const ValueId one = scalar(1);
  const ValueId multiplied = add("Erf", {times(scalar(0.70710678F), x)});
  const Graph graph = optimized({
      times(times(x, plus(erf_of(x), one)), half),
      times(times(half, x), plus(one, erf_of(x))),
      times(x, times(plus(multiplied, one), half)),
      times(plus(times(erf_of(x), half), half), x),
      add("Div", {times(x, plus(erf_of(x), one)), scalar(2)}),
  });
  EXPECT_EQ(layers_of(graph), std::vector<std::string>(5, "Gelu"));
}

TEST_F(Recognize, GeluByTanh) {
  const ValueId x = input("x", {4, 8});
  const ValueId root = scalar(0.7978846F);
  const ValueId cubic = scalar(0.044715F);
  const auto gelu = [&](ValueId argument) {
    return times(times(x, scalar(0.5)), plus(add("Tanh", {argument}), scalar(1)));
  };
  const Graph graph = optimized({
      gelu(times(root, plus(x, times(cubic, add("Pow", {x, scalar(3)}))))),
      gelu(times(times(x, root), plus(scalar(1), times(times(cubic, x), x)))),
  });
  EXPECT_THAT(layers_of(graph), ElementsAre("Gelu", "Gelu"));
}

TEST_F(Recognize, HardSwish) {
  const ValueId x = input("x", {4, 8});
  const ValueId clipped = add("Clip", {plus(x, scalar(3)), scalar(0), scalar(6)});
  const Graph graph = optimized({add("Div", {times(x, clipped), scalar(6)}),
                                 times(x, add("HardSigmoid", {x}, {{"alpha", 1.0F / 6}}))});
  EXPECT_THAT(layers_of(graph), ElementsAre("HardSwish", "HardSwish"));
}

TEST_F(Recognize, NoLookalikeOfAnActivation) {
  const ValueId x = input("x", {4, 8});
  const ValueId exposed = add("Sigmoid", {x});
  const Graph graph = optimized({
      times(x, exposed),
      exposed,
      times(input("other", {4, 8}), add("Sigmoid", {x})),
      times(x, add("Sigmoid", {times(x, scalar(1.702F))})),
      times(times(x, plus(erf_of(x), scalar(1))), scalar(0.501F)),
      times(x, add("HardSigmoid", {x})),
  });
  EXPECT_THAT(layers_of(graph), ElementsAre("Sigmoid", "Mul", "Sigmoid+Mul", "Mul+Sigmoid+Mul",
                                            "Div+Erf+Add+Mul+Mul", "HardSigmoid+Mul"));
}

TEST_F(Recognize, LayerNormWithScaleAndBias) {
  const ValueId y = normalize(centre(input("x", {-1, 4, 8}), {-1}), {2});
  const Graph graph = specialized({plus(times(weights({8}), y), weights({1, 1, 8}))});
  ASSERT_THAT(layers_of(graph), ElementsAre("LayerNormalization"));
  EXPECT_EQ(graph.layers[0].sources.size(), 9U);
}

TEST_F(Recognize, LayerNormOverTwoAxesWithAForeignScale) {
  const ValueId y = normalize(centre(input("x", {2, 4, 8}), {1, 2}), {1, 2});
  EXPECT_THAT(layers_of(optimized({times(y, weights({2, 1, 1}))})),
              ElementsAre("LayerNormalization", "Mul"));
}

TEST_F(Recognize, NoLookalikeOfLayerNorm) {
  const ValueId x = input("x", {2, 4, 4});
  const ValueId exposed = centre(x, {2});
  const Graph graph = optimized({normalize(centre(x, {1}), {1}), normalize(centre(x, {1}), {2}),
                                 normalize(exposed, {2}), exposed});
  EXPECT_THAT(layers_of(graph), testing::Not(testing::Contains("LayerNormalization")));
}

TEST_F(Recognize, GroupNormOnlyWhereGroupsAreWholeChannels) {
  const ValueId x = input("x", {2, 6, 4, 5});
  const auto grouped = [&](std::int64_t groups) {
    const ValueId rows = add("Reshape", {x, constant(integers({0, groups, -1}))});
    const ValueId y = add("InstanceNormalization", {rows, weights({groups}), weights({groups})});
    return add("Reshape", {y, constant(integers({2, 6, 4, 5}))});
  };
  EXPECT_THAT(layers_of(optimized({grouped(3), grouped(4)})),
              ElementsAre("GroupNormalization", "Reshape", "InstanceNormalization", "Reshape"));
}

TEST_F(Recognize, SoftmaxGuardedAgainstAMaskedRow) {
  const float hidden = -std::numeric_limits<float>::infinity();
  const ValueId scores = plus(input("x", {2, 5}), constant(tensor({2, 1}, {0, hidden})));
  const auto guarded = [&](float replacement) {
    const ValueId p = add("Softmax", {scores});
    return add("Where", {add("IsNaN", {p}), scalar(replacement), p});
  };
  EXPECT_THAT(layers_of(optimized({guarded(0), guarded(1)})),
              ElementsAre("Add", "Softmax", "Softmax", "IsNaN+Where"));
}

TEST_F(Recognize, Mish) {
  const ValueId x = input("x", {-1, 8});
  const auto gate = [&](ValueId of) { return add("Tanh", {add("Softplus", {of})}); };
  const Graph graph = specialized({times(gate(x), x), times(x, gate(input("other", {8})))});
  EXPECT_THAT(layers_of(graph), ElementsAre("Mish", "Softplus+Tanh", "Mul"));
}

TEST_F(Recognize, SoftmaxWrittenOutOverOneAxis) {
  const ValueId x = input("x", {-1, 3, 3});
  const auto written_out = [&](bool logarithmic, std::int64_t summed) {
    const ValueId shifted = add("Sub", {x, add("ReduceMax", {x, constant(integers({1}))})});
    const ValueId powers = add("Exp", {shifted});
    const ValueId sum = add("ReduceSum", {powers, constant(integers({summed}))});
    return logarithmic ? add("Sub", {shifted, add("Log", {sum})}) : add("Div", {powers, sum});
  };
  EXPECT_THAT(
      layers_of(optimized({written_out(false, 1), written_out(true, 1), written_out(false, 2)})),
      ElementsAre("Softmax", "LogSoftmax", "ReduceMax", "Sub", "Exp", "ReduceSum", "Div"));
}

}  // namespace tachy::test
