#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "ledger/totals.hpp"
#include "report/json_document.hpp"
#include "report/report.hpp"

namespace tachy {
namespace {

std::string text_cell(std::string_view raw) {
  std::string text = printable(raw);
  // A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text.
  const std::size_t start = text.find_first_not_of(' ');
  if (start != std::string::npos && text.find_first_of("=+-@") == start) text.insert(0, 1, '\'');
  // Some locales split lines at semicolons, so those are quoted too.
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

template <class Number>
std::string number_cell(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "";
}

std::string list_cell(const std::vector<std::string>& items) {
  return text_cell(fmt::format("{}", fmt::join(items, " ")));
}

std::string shapes_cell(const std::vector<Shape>& shapes) {
  std::vector<std::string> items(shapes.size());
  std::ranges::transform(shapes, items.begin(), format_shape);
  return list_cell(items);
}

std::string csv_line(const LedgerRow& row) {
  return fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}", text_cell(row.name), text_cell(row.op),
                     list_cell(row.sources), shapes_cell(row.input_shapes),
                     shapes_cell(row.output_shapes), text_cell(row.precision),
                     text_cell(row.tactic), number_cell(row.model_macs),
                     number_cell(row.executed_macs), number_cell(row.other_ops),
                     number_cell(row.bytes), number_cell(row.time_ms));
}

std::string roof_cells(const LedgerRow& row, const Roofline& roofline, std::size_t index) {
  const RowRoof& roof = roofline.rows[index];
  std::string cells = fmt::format(",{},{},{},{},{}", number_cell(roof.effective_tops),
                                  number_cell(roof.utilisation), number_cell(roof.floor_ms),
                                  roof.bound ? name_of(*roof.bound) : "",
                                  row.fallback ? text_cell(row.fallback->rule) : "");
  for (const PrecisionFloor& floor : roofline.floors)
    cells += ',' + number_cell(floor.row_ms[index]);
  return cells;
}

/// Those that the hardware counted, each of which gets a column.
std::set<ExecutionPath> counted_paths(const Ledger& ledger) {
  std::set<ExecutionPath> paths;
  for (const LedgerRow& row : ledger.rows) {
    for (const CountedOps& counted : row.counted) paths.insert(counted.path);
  }
  return paths;
}

std::string counted_cells(const LedgerRow& row, const std::set<ExecutionPath>& paths) {
  std::string cells;
  for (const ExecutionPath& path : paths) {
    const auto counted = std::ranges::find(row.counted, path, &CountedOps::path);
    cells += ',';
    if (counted != row.counted.end()) {
      cells += std::to_string(counted->ops);
    } else if (row.executed_macs) {
      cells += '0';
    }
  }
  return cells;
}

/// A roofline adds columns.
std::string ledger_csv(const Ledger& ledger, const Roofline* roofline) {
  std::string more_titles;
  if (roofline != nullptr) {
    more_titles = ",effective_tops,utilisation,floor_ms,bound,fallback";
    for (const PrecisionFloor& floor : roofline->floors) {
      more_titles += fmt::format(",floor_{}_ms", floor.peak.precision);
    }
  }
  const std::set<ExecutionPath> paths = counted_paths(ledger);
  for (const auto& [unit, source_type, accumulator_type] : paths) {
    more_titles +=
        ',' + text_cell(fmt::format("ops_{}_{}_{}", unit, source_type, accumulator_type));
  }
  std::string text = fmt::format(
      "name,op,sources,input_shapes,output_shapes,precision,tactic,model_macs,executed_macs,"
      "other_ops,bytes,time_ms{}\n",
      more_titles);
  for (std::size_t index = 0; index < ledger.rows.size(); ++index) {
    const LedgerRow& row = ledger.rows[index];
    text += csv_line(row) + (roofline != nullptr ? roof_cells(row, *roofline, index) : "");
    text += counted_cells(row, paths) + '\n';
  }
  const std::string blanks(static_cast<std::size_t>(std::ranges::count(more_titles, ',')), ',');
  for (const Omission& node : ledger.omitted) {
    text +=
        csv_line({.name = node.name, .op = node.op, .sources = {node.name}, .tactic = "omitted"});
    text += blanks + '\n';
  }
  return text;
}

std::string json_cell(const Json& value) {
  if (value.is_string()) return text_cell(value.get<std::string>());
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_null() ? "" : value.dump();
}

Json benchmark_figures(const LedgerReport& report) {
  TACHY_ASSERT(report.benchmark.has_value());
  const auto& [latency, load_ms, peak_bytes, device_ms] = *report.benchmark;
  const Totals totals = add_up(report.ledger);
  return {{"backend", report.backend},
          {"instruction_set", report.instruction_set},
          {"threads", report.threads},
          {"runs", latency.runs},
          {"min_ms", latency.min},
          {"median_ms", latency.median},
          {"p90_ms", latency.p90},
          {"p99_ms", latency.p99},
          {"device_ms", or_null(device_ms)},
          {"throughput_per_second", latency.runs_per_second()},
          {"model_macs", or_null(totals.model_macs.value())},
          {"executed_macs", or_null(totals.executed_macs.value())},
          {"effective_tops",
           or_null(roofline_of(report.ledger, {}, latency.median_interval()).effective_tops)},
          {"load_ms", or_null(load_ms)},
          {"peak_memory_bytes", or_null(peak_bytes)}};
}

}  // namespace

std::string csv_text(const Json& rows) {
  std::vector<std::string> keys;
  for (const Json& row : rows) {
    for (const auto& entry : row.items()) {
      if (std::ranges::count(keys, entry.key()) == 0) keys.push_back(entry.key());
    }
  }
  std::string text = fmt::format("{}\n", fmt::join(keys, ","));
  std::vector<std::string> cells(keys.size());
  for (const Json& row : rows) {
    std::ranges::transform(keys, cells.begin(), [&](const std::string& key) {
      return row.contains(key) ? json_cell(row[key]) : "";
    });
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

std::string format_csv(const LedgerReport& report) {
  if (report.analysis) return ledger_csv(report.ledger, &report.analysis->roofline);
  if (report.benchmark) return csv_text(Json::array({benchmark_figures(report)}));
  return ledger_csv(report.ledger, nullptr);
}

std::string format_csv(std::span<const PrecisionRow> rows) {
  Json lines = Json::array();
  for (const PrecisionRow& row : rows) {
    lines.push_back({{"precision", row.precision},
                     {"file_bytes", row.file_bytes},
                     {"speedup", or_null(row.speedup)},
                     {"error_percent", or_null(row.error_percent)}});
    lines.back().update(benchmark_figures(row.report));
  }
  return csv_text(lines);
}

}  // namespace tachy
