// Where on elements of four bytes, with any broadcast: how attention masks are made and applied. It
// keeps the layout of the larger choice. The loops are plain enough for the compiler to vectorise.

#include <array>

#include "cpu/lowering/cost.hpp"
#include "cpu/tactics/tactics.hpp"
#include "runtime/loop_nest.hpp"

namespace tachy::cpu {
namespace {

/// Any four bytes.
using Word [[gnu::may_alias]] = std::uint32_t;

/// The steps are 1, or 0 to repeat a value.
template <std::size_t Steps>
void select_line(const std::uint8_t* condition, const Word* yes, const Word* no, Word* target,
                 std::int64_t count) {
  for (std::int64_t at = 0; at < count; ++at) {
    const Word first = yes[(Steps & 2U) != 0 ? at : 0];
    const Word second = no[(Steps & 4U) != 0 ? at : 0];
    target[at] = condition[(Steps & 1U) != 0 ? at : 0] != 0 ? first : second;
  }
}

constexpr std::array line_selectors{select_line<0>, select_line<1>, select_line<2>, select_line<3>,
                                    select_line<4>, select_line<5>, select_line<6>, select_line<7>};

Kernel lower_select(StepBuilder& step, const Graph& graph, const Node& node, double cycles) {
  const Shape& shape = graph.shape(node.outputs[0]);
  const ValueId larger = std::max(node.inputs[1], node.inputs[2], [&](ValueId a, ValueId b) {
    return element_count(graph.shape(a)) < element_count(graph.shape(b));
  });
  const Layout layout = Layout::lines(
      order_of(shape, broadcast_strides(graph.shape(larger), step.strides(larger), shape)));

  std::vector<Address> tensors;
  std::vector<Strides> strides;
  for (const ValueId id : node.inputs) {
    const Placement placement = step.read(id, layout);
    tensors.push_back(placement.address);
    strides.push_back(broadcast_strides(graph.shape(id), placement.strides, shape));
  }
  const Placement output = step.write(node.outputs[0], layout);
  strides.push_back(output.strides);

  LoopNest nest(shape, layout.order(), strides);
  const LoopNest::Loop line = nest.take_innermost();
  const auto select = line_selectors.at(
      static_cast<std::size_t>(line.strides[0] + 2 * line.strides[1] + 4 * line.strides[2]));
  return [=](const Frame& frame) {
    constexpr std::int64_t unit = 4096;
    const std::int64_t pieces = divide_up(line.count, unit);
    parallel_ranges(frame.pool(), nest.count() * pieces, cycles, [&](Range range, int /*thread*/) {
      for (std::int64_t index = range.first; index < range.end(); ++index) {
        const Range piece = Range::block(line.count, unit, pieces, index % pieces);
        const auto offset = [&](std::size_t tensor) {
          return nest.offset(index / pieces, tensor) + piece.first * line.strides[tensor];
        };
        select(frame.at<std::uint8_t>(tensors[0]) + offset(0),
               frame.at<std::uint32_t>(tensors[1]) + offset(1),
               frame.at<std::uint32_t>(tensors[2]) + offset(2),
               frame.at<std::uint32_t>(output.address) + offset(3), piece.count);
      }
    });
  };
}

}  // namespace

Offer propose_select(const Site& site, const KernelSet& kernels) {
  const Graph& graph = site.graph;
  const Node& node = site.layer().main();
  if (node.op->name() != "Where" || !site.layer().epilogue().empty() ||
      size_of(graph.type(node.outputs[0]).type) != sizeof(Word)) {
    return std::nullopt;
  }
  const double cycles = vector_cycles(kernels, element_count(graph.shape(node.outputs[0])), 8) +
                        traffic_cycles(graph, site.layer());
  return Proposal{cycles, [=, &graph, &node](StepBuilder& step) {
                    return lower_select(step, graph, node, cycles);
                  }};
}

}  // namespace tachy::cpu
