#include "ops/registry.hpp"

#include <map>
#include <type_traits>

#include <gtest/gtest.h>

#include "ops/reference.hpp"
#include "support/graph_builder.hpp"

namespace tachy::test {

TEST(Registry, RemakesEveryOperatorFromItsAttributes) {
  const auto passing_on = [](std::size_t count) {
    GraphBuilder graph;
    std::vector<ValueId> inputs(count);
    for (std::size_t index = 0; index < count; ++index) {
      inputs[index] = graph.input(std::to_string(index), {});
    }
    return std::make_shared<const Graph>(graph.finish(inputs));
  };
  const std::map<std::string_view, Attributes> required{
      {"If", {{"then_branch", passing_on(1)}, {"else_branch", passing_on(1)}, {"captured", 1}}},
      {"Loop", {{"body", passing_on(2)}}},
      {"Scan", {{"body", passing_on(2)}, {"num_scan_inputs", 1}}},
      {"AveragePool", {{"kernel_shape", Integers{2}}, {"auto_pad", "SAME_LOWER"}}},
      {"MaxPool", {{"kernel_shape", Integers{2, 3}}, {"ceil_mode", 1}}},
      {"Cast", {{"to", 16}}},
      {"Pack", {{"bits", 3}}},
      {"Unpack", {{"radix", 3}, {"group_size", 5}}},
      {"Concat", {{"axis", -1}}},
      {"DepthToSpace", {{"blocksize", 2}}},
      {"SpaceToDepth", {{"blocksize", 2}}},
      {"GroupNormalization", {{"num_groups", 2}}},
      {"BitCast", {{"to", 6}}},
      {"BitShift", {{"direction", "RIGHT"}}},
      {"Einsum", {{"equation", "ij->ji"}}},
      {"LinearAttention", {{"q_num_heads", 4}, {"kv_num_heads", 2}}},
      {"LpPool", {{"kernel_shape", Integers{2}}}},
      {"LRN", {{"size", 3}}},
      {"MaxUnpool", {{"kernel_shape", Integers{2}}}},
      {"Split", {{"num_outputs", 3}}}};
  for (const std::string_view name : ops::names()) {
    const Attributes given = required.contains(name) ? required.at(name) : Attributes();
    const Attributes written = ops::make(name, given)->attributes();
    const OperatorPtr remade = ops::make(name, written);
    EXPECT_EQ(remade->name(), name);
    EXPECT_EQ(remade->attributes().size(), written.size()) << name;
    for (const auto& [key, value] : given) {
      std::visit(
          [&, found = remade->attributes().at(key)]<class T>(const T& wanted) {
            if constexpr (!std::is_same_v<T, Tensor>) {
              EXPECT_EQ(std::get<T>(found), wanted) << name;
            }
          },
          value);
    }
  }
}

TEST(Registry, NamesWhatIsWrong) {
  const auto making = [](std::string_view name, const Attributes& attributes) {
    return [=] { ops::make(name, attributes); };
  };
  EXPECT_THAT(making("Warp", {}), is_unsupported("operator Warp"));
  EXPECT_THAT(making("Relu", {{"alpha", 1.0F}}), is_unsupported("Relu has no attribute 'alpha'"));
  EXPECT_THAT(making("Conv", {{"group", 1.0F}}), is_invalid("expected an integer, found a float"));
  EXPECT_THAT(making("Conv", {{"strides", Integers{0}}}), is_invalid("'strides'"));
  EXPECT_THAT(making("Conv", {{"auto_pad", "VALID"}, {"pads", Integers{1, 1}}}),
              is_invalid("both"));
  EXPECT_THAT(making("Gemm", {{"transA", 2}}), is_invalid("expected 0 or 1, found 2"));
  EXPECT_THAT(making("Resize", {{"mode", "area"}}),
              is_invalid("nearest, linear, cubic, found 'area'"));
  EXPECT_THAT(making("Transpose", {{"perm", Integers{1, 1}}}), is_invalid("axis 1 is given twice"));
  EXPECT_THAT(making("Cast", {{"to", 8}}), is_unsupported("element type string"));
}

}  // namespace tachy::test
