#pragma once

#include <span>
#include <vector>

#include "runtime/executor.hpp"
#include "runtime/plan.hpp"
#include "support/random_graph.hpp"

namespace tachy::test {

/// An executor for the CPU back end, with weights of its own.
Executor executor_of(Graph graph, int threads = 1);

/// Runs into new tensors.
std::vector<Tensor> results_of(Executor& executor, std::span<const Tensor> inputs);

/// The plan for one thread, after checking that it gives the reference's results, that its arena is
/// sound, and that an executor gives the same bits on one thread and on three.
Plan checked_plan(const Trial& trial);

}  // namespace tachy::test
