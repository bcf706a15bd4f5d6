#include "cuda/cuda_families.hpp"

#include <mutex>

#include "ops/narrow.hpp"
#include "tachy/plugins.hpp"

namespace tachy::test {

tachy_operator offset_plugin();

namespace {

ValueId as_halves(RandomGraph& graph, ValueId x) {
  return graph.add("Narrow", {x}, ops::Narrow::to({DataType::float16})->attributes());
}

std::vector<ValueId> half_batches(RandomGraph& graph, bool large) {
  graph.skip_build_passes();
  const std::int64_t depth = graph.one_in(2) ? 8 * graph.between(1, 9) : graph.between(1, 70);
  const std::int64_t longest = large ? 140 : 20;
  const ValueId left =
      graph.strided_data({2, graph.pick({1, 3}), graph.between(1, longest), depth}, 3);
  const ValueId right =
      graph.strided_data({graph.pick({1, 3}), depth, graph.between(1, longest)}, 1);
  return {graph.add("MatMul", {as_halves(graph, left), as_halves(graph, right)})};
}

std::vector<ValueId> cuda_plugins(RandomGraph& graph, bool large) {
  static std::once_flag registered;
  std::call_once(registered, [] { register_plugin(offset_plugin()); });
  graph.skip_build_passes();
  const ValueId x =
      graph.strided_data({graph.between(1, 2), graph.between(1, 9), large ? 14 : 3, 5}, 1);
  if (graph.one_in(2)) return {graph.strided_output(graph.add("test::Offset", {x}), 1)};
  return {as_halves(graph, graph.add("test::Offset", {as_halves(graph, x)}))};
}

/// More axes than a kernel has loops, of which no two can be merged.
std::vector<ValueId> deep_copies(RandomGraph& graph, bool /*large*/) {
  const ValueId x = graph.data(Shape(8, 2));
  return {graph.add("Transpose", {x}, {{"perm", graph.permutation(8)}})};
}

}  // namespace

std::vector<Family> cuda_families() {
  std::vector<Family> families = all_families();
  families.push_back({"half_batches", 16, half_batches});
  families.push_back({"cuda_plugins", 16, cuda_plugins});
  families.push_back({"deep_copies", 8, deep_copies});
  return families;
}

}  // namespace tachy::test
