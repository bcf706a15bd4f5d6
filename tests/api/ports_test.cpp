#include "api/ports.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "support/tensors.hpp"

namespace tachy::test {

TEST(Ports, AreFoundInAnyOrderAndWithAnyLeftOut) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Port> ports(1 + random() % 8);
    for (std::size_t index = 0; index < ports.size(); ++index)
      ports[index].name = "x" + std::to_string(index);
    std::vector<std::int64_t> given(ports.size());
    std::iota(given.begin(), given.end(), 0);
    std::ranges::shuffle(given, random);
    given.resize(random() % (ports.size() + 1));

    NamedTensors tensors;
    NamedShapes shapes;
    std::vector<std::optional<Shape>> expected(ports.size());
    for (const std::int64_t index : given) {
      const Shape shape{index + 1};
      tensors.emplace_back(ports[index].name, filled(shape, 0));
      shapes[ports[index].name] = shape;
      expected[index] = shape;
    }
    std::vector<std::optional<Shape>> found;
    for (const Tensor& tensor : in_port_order(ports, tensors, "input"))
      found.push_back(tensor ? std::optional(tensor.shape()) : std::nullopt);
    EXPECT_EQ(found, expected);
    EXPECT_EQ(bind_shapes(ports, shapes), expected);
  }
}

}  // namespace tachy::test
