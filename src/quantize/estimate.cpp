#include "quantize/estimate.hpp"

#include <utility>

#include "passes/pipeline.hpp"
#include "passes/stages.hpp"
#include "runtime/planner.hpp"

namespace tachy::quantize {

double estimated_cycles(const Graph& graph, std::span<const Shape> input_shapes,
                        const Backend& backend) {
  // For the steps that no tactic proposed, which mostly move memory.
  constexpr double bytes_per_cycle = 8;
  Graph bound = passes::specialize(graph, input_shapes);
  passes::split_off_sequel(bound);
  double cycles = 0;
  for (const Step& step : make_plan(std::move(bound), backend, 1).steps) {
    if (!step.kernel) continue;
    cycles += step.cycles > 0 ? step.cycles : static_cast<double>(step.bytes) / bytes_per_cycle;
  }
  return cycles;
}

}  // namespace tachy::quantize
