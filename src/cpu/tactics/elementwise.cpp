// A chain of element-wise nodes in one pass over memory: all its stages run on a small block before
// the next block is touched. It keeps the layout that its largest input comes in.

#include "cpu/lowering/cost.hpp"
#include "cpu/lowering/stage.hpp"
#include "cpu/tactics/tactics.hpp"
#include "runtime/loop_nest.hpp"

namespace tachy::cpu {
namespace {

constexpr std::int64_t chain_block_floats = 2048;

struct ElementwiseChain {
  // Tensors are numbered: the output, the running input, then the stages' operands.
  std::vector<Address> tensors;
  std::vector<Stage> stages;
  std::vector<std::size_t> operand_of;  ///< For each stage; 0 if it has none.
  LoopNest outer;
  LoopNest::Loop rows;
  LoopNest::Loop columns;
  double cycles;

  void operator()(const Frame& frame) const {
    const std::int64_t width = std::min(columns.count, chain_block_floats);
    const std::int64_t height = chain_block_floats / width;
    const std::int64_t across = divide_up(columns.count, width);
    const std::int64_t down = divide_up(rows.count, height);
    parallel_ranges(frame.pool(), outer.count() * down * across, cycles, [&](Range range, int) {
      for (std::int64_t index = range.first; index < range.end(); ++index) {
        const std::int64_t row = index / across % down * height;
        const std::int64_t column = index % across * width;
        run_block(frame, index / across / down, {row, std::min(height, rows.count - row)},
                  {column, std::min(width, columns.count - column)});
      }
    });
  }

  void run_block(const Frame& frame, std::int64_t position, Range block_rows,
                 Range block_columns) const {
    const auto corner = [&](std::size_t tensor) {
      return frame.at(tensors[tensor]) + outer.offset(position, tensor) +
             block_rows.first * rows.strides[tensor] +
             block_columns.first * columns.strides[tensor];
    };
    StageBlock block{corner(1), rows.strides[1],  corner(0),          rows.strides[0], 0,
                     0,         block_rows.count, block_columns.count};
    for (std::size_t index = 0; index < stages.size(); ++index) {
      Stage stage = stages[index];
      if (const std::size_t operand = operand_of[index]; operand != 0) {
        stage.operand = corner(operand);
        stage.row_stride = rows.strides[operand];
        stage.column_stride = columns.strides[operand];
      }
      stage.run(stage, block);
      block.source = block.target;
      block.source_stride = block.target_stride;
    }
  }
};

Kernel lower_chain(StepBuilder& step, const KernelSet& kernels, const Site& site, ValueId running,
                   const std::vector<StageSpec>& specs, double cycles) {
  const Graph& graph = site.graph;
  const ValueId output = site.layer().outputs()[0];
  const Shape& shape = graph.shape(output);
  // An axis that the running input lacks goes outside, so it never repeats along a line.
  const AxisOrder order =
      order_of(shape, broadcast_strides(graph.shape(running), step.strides(running), shape));
  const Layout layout = Layout::lines(order);

  std::vector<Address> tensors;
  std::vector<Strides> strides;
  const auto add = [&](ValueId value, const Placement& placement) {
    tensors.push_back(placement.address);
    strides.push_back(broadcast_strides(graph.shape(value), placement.strides, shape));
    return tensors.size() - 1;
  };
  add(output, step.write(output, layout));
  add(running, step.read(running, layout));
  std::vector<Stage> stages;
  std::vector<std::size_t> operand_of;
  for (const auto& [op, operand, alpha, beta] : specs) {
    stages.push_back({.run = kernels.stage(op), .alpha = alpha, .beta = beta});
    operand_of.push_back(operand == no_value ? 0 : add(operand, step.read(operand, layout)));
  }

  LoopNest nest(shape, order, strides);
  // Only a single running value, broadcast, has no line of its own.
  const bool has_lines = nest.loops().empty() || nest.loops().back().strides[1] == 1;
  const auto columns =
      has_lines ? nest.take_innermost() : LoopNest::Loop{1, Strides(tensors.size())};
  const auto rows = nest.take_rows();
  return ElementwiseChain{tensors, stages, operand_of, nest, rows, columns, cycles};
}

}  // namespace

Offer propose_elementwise(const Site& site, const KernelSet& kernels) {
  const Graph& graph = site.graph;
  const Node& node = site.layer().main();
  const auto first = first_stage(graph, node);
  if (!first) return std::nullopt;

  std::vector<StageSpec> specs = epilogue_stages(graph, site.layer());
  specs.insert(specs.begin(), *first);
  const double cycles =
      vector_cycles(kernels, element_count(graph.shape(node.outputs[0])), stage_operations(specs)) +
      traffic_cycles(graph, site.layer());
  return Proposal{cycles, [=, &graph, &node, &kernels](StepBuilder& step) {
                    return lower_chain(step, kernels, site, running_input(graph, node), specs,
                                       cycles);
                  }};
}

}  // namespace tachy::cpu
