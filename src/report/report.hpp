// What `inspect`, `bench`, `profile` and `explain` have to say, and the forms in which they say it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.hpp"
#include "ledger/analysis.hpp"
#include "ledger/ledger.hpp"
#include "ledger/origin.hpp"
#include "measure/latency.hpp"

namespace tachy {

struct Benchmark {
  Latency latency;
  std::optional<double> load_ms;  ///< From opening the file until the session is ready to run.
  std::optional<std::int64_t> peak_memory_bytes;
  std::optional<double> device_ms;  ///< The median of a run, by an accelerator's own clock.
};

struct Report {
  std::string backend;  ///< Empty, like the next two, unless the ledger is of a plan.
  std::string instruction_set;
  int threads = 0;
  std::vector<BoundPort> inputs;
  std::vector<BoundPort> outputs;
  /// The options that make the engine's own preprocessing, if it has one.
  std::vector<std::pair<std::string, std::string>> preprocessing;
  Ledger ledger;
  std::optional<Benchmark> benchmark;
  std::optional<Analysis> analysis;
  std::optional<Origin> origin;       ///< If the ledger comes from another vendor's reports.
  std::vector<std::string> warnings;  ///< Of the engine and its session.
};

/// One document; docs/reference/ledger.md lists its keys.
std::string format_json(const Report& report);

/// A header, then a line per row and per omitted node. A roofline adds columns.
std::string format_csv(const Ledger& ledger, const Roofline* roofline = nullptr);

/// The ports, the rows and the totals, in lines of at most `width` columns.
std::string format_ledger(const Report& report, std::size_t width);

/// For a report that has a benchmark.
std::string format_benchmark(const Report& report);

/// For a report that has an analysis: its rows, its figures and its advice.
std::string format_analysis(const Report& report, std::size_t width);

/// The same as one page that needs no other file.
std::string format_html(const Report& report, std::string_view title);

/// The timed rows end to end, in the trace event format that Perfetto and Chrome read.
std::string format_trace(const Report& report, std::string_view title);

}  // namespace tachy
