// What `inspect` and `bench` have to say, and the forms in which they say it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.hpp"
#include "ledger/ledger.hpp"
#include "measure/latency.hpp"

namespace tachy {

/// A port for given input shapes.
struct BoundPort {
  std::string name;
  TensorType type;
  bool is_late = false;  ///< Only a run gives its shape.
};

struct Benchmark {
  Latency latency;
  double load_ms = 0;  ///< From opening the file until the session is ready to run.
  std::optional<std::int64_t> peak_memory_bytes;
};

struct Report {
  std::string backend;
  std::string instruction_set;
  int threads = 1;
  std::vector<BoundPort> inputs;
  std::vector<BoundPort> outputs;
  /// The options that make the engine's own preprocessing, if it has one.
  std::vector<std::pair<std::string, std::string>> preprocessing;
  Ledger ledger;
  std::optional<Benchmark> benchmark;
};

/// One document; docs/ledger.md lists its keys.
std::string format_json(const Report& report);

/// A header, then a line per row and per omitted node.
std::string format_csv(const Ledger& ledger);

/// The ports, the rows and the totals, in lines of at most `width` columns.
std::string format_ledger(const Report& report, std::size_t width);

/// For a report that has a benchmark.
std::string format_benchmark(const Report& report);

}  // namespace tachy
