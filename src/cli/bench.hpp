#pragma once

#include "cli/commands.hpp"
#include "report/report.hpp"

namespace tachy::cli {

struct BenchRun {
  Engine engine;
  NamedTensors inputs;
  Latency latency;
  Report report;  ///< With its benchmark.
};

/// Opens or builds one engine and times it. It prints only notes and warnings.
BenchRun run_bench(const BenchArguments& arguments);

/// Prints a row for each of the arguments' precisions.
void compare_precisions(const BenchArguments& arguments);

}  // namespace tachy::cli
