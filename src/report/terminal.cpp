// Reports for people to read.
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "base/error.hpp"
#include "ledger/totals.hpp"
#include "report/labels.hpp"
#include "report/precision_table.hpp"
#include "report/report.hpp"
#include "report/table.hpp"
#include "report/text.hpp"

namespace tachy {
namespace {

std::string format_share(std::optional<std::int64_t> macs, std::int64_t total) {
  if (!macs) return "?";
  if (*macs == 0) return "";
  return fmt::format("{:.1f}%", 100 * static_cast<double>(*macs) / static_cast<double>(total));
}

std::string format_backend(const Report& report) {
  return fmt::format("{} ({}), {} thread{}", report.backend, report.instruction_set, report.threads,
                     report.threads == 1 ? "" : "s");
}

Table port_table(const Report& report) {
  Table table({{.title = "port"}, {.title = "name", .narrowest = 10}, {"type"}, {"shape"}});
  const auto add = [&](const char* role, const BoundPort& port) {
    table.add_row({role, port.name, std::string(name_of(port.type.type)),
                   port.is_late ? "?" : format_shape(port.type.shape)});
  };
  for (const BoundPort& port : report.inputs) add("input", port);
  for (const BoundPort& port : report.outputs) add("output", port);
  return table;
}

enum class Labels : std::uint8_t { whole, shortened };

Table row_table(const Report& report, std::int64_t model_macs, std::size_t width, Labels labels) {
  using enum Table::Align;
  // A row is of no use without its name, so columns go until names have this much of the line.
  Table table({{.title = "layer", .narrowest = std::max<std::size_t>(width * 2 / 5, 12)},
               {.title = "op", .narrowest = 9, .drop_order = 1},
               {.title = "input", .drop_order = 6},
               {.title = "output", .drop_order = 4},
               {.title = "prec", .drop_order = 5},
               {.title = "tactic", .drop_order = 2},
               {.title = "model MACs", .align = right},
               {.title = "executed", .align = right, .drop_order = 3},
               {.title = "share", .align = right}});
  const bool whole = labels == Labels::whole;
  const bool has_room_for_tiles = whole || width >= 132;
  const std::string_view folders = shared_folders(report.ledger.rows);
  for (const LedgerRow& row : report.ledger.rows) {
    const auto if_planned = [&](const std::string& text) { return row.is_late ? "?" : text; };
    const std::string_view tactic = without_instruction_set(row.tactic, report.instruction_set);
    table.add_row({whole ? row.name : std::string(short_name(row, folders)), row.op,
                   if_planned(format_first_shape(row.input_shapes)),
                   if_planned(format_first_shape(row.output_shapes)), if_planned(row.precision),
                   std::string(has_room_for_tiles ? tactic : without_tile(tactic)),
                   format_count(row.model_macs), format_count(row.executed_macs),
                   format_share(row.model_macs, model_macs)});
  }
  return table;
}

std::string format_tops(const Total& macs, double time_ms) {
  if (!macs.complete && macs.known == 0) return "?";
  return (macs.complete ? "" : "at least ") +
         format_measure(tera_ops_per_second(macs.known, time_ms));
}

}  // namespace

std::string format_ledger(const Report& report, std::size_t width) {
  const Ledger& ledger = report.ledger;
  const Totals totals = add_up(ledger);
  std::string text = port_table(report).format(width) + '\n';
  if (!report.preprocessing.empty()) {
    Table options({{.title = "preprocessing"}, {.title = "value", .narrowest = 8}});
    for (const auto& [name, value] : report.preprocessing) options.add_row({name, value});
    text += options.format(width) + '\n';
  }
  Table rows = row_table(report, totals.model_macs.known, width, Labels::whole);
  if (!rows.fits(width))
    rows = row_table(report, totals.model_macs.known, width, Labels::shortened);
  text += rows.format(width) + '\n';
  if (!ledger.omitted.empty()) text += omission_table(ledger).format(width) + '\n';
  text += field("planned for", format_backend(report));
  text += field("parameters", format_count(ledger.parameters));
  text += field("model MACs", format_total(totals.model_macs));
  text += field("executed MACs", format_total(totals.executed_macs));
  text += field("other ops", format_total(totals.other_ops));
  return text;
}

std::string format_benchmark(const Report& report) {
  TACHY_ASSERT(report.benchmark.has_value());
  const auto& [latency, load_ms, peak_bytes, device_ms] = *report.benchmark;
  const Totals totals = add_up(report.ledger);

  std::string text = field("back end", format_backend(report));
  for (const BoundPort& port : report.inputs) {
    text += field("input", fmt::format("{}: {}", printable(port.name), format_type(port.type)));
  }
  text += field("runs", format_count(latency.runs));
  text +=
      field("latency (ms)", fmt::format("min {}  median {}  p90 {}  p99 {}",
                                        format_measure(latency.min), format_measure(latency.median),
                                        format_measure(latency.p90), format_measure(latency.p99)));
  if (device_ms) text += field("on the GPU", format_measure(device_ms) + " ms");
  text += field("throughput", format_measure(latency.runs_per_second()) + " runs/s");
  text += field("model MACs", format_total(totals.model_macs));
  text += field("executed MACs", format_total(totals.executed_macs));
  text += field("effective TOPS", format_tops(totals.model_macs, latency.median));
  text += field("load time", format_measure(load_ms) + " ms");
  text +=
      field("peak memory",
            peak_bytes ? format_measure(static_cast<double>(*peak_bytes) / 0x1p20) + " MiB" : "?");
  return text;
}

std::string format_precisions(std::span<const PrecisionRow> rows, std::size_t width) {
  using enum Table::Align;
  const auto format_known = [](std::optional<double> value, std::string_view unit) {
    return value ? format_measure(value).append(unit) : "?";
  };
  Table table({{"precision"},
               {"file MB", right},
               {"median ms", right},
               {"speed-up", right},
               {"effective TOPS", right},
               {"error", right}});
  std::string losses;
  for (const PrecisionRow& row : rows) {
    TACHY_ASSERT(row.report.benchmark.has_value());
    const double median = row.report.benchmark->latency.median;
    table.add_row({row.precision, format_measure(static_cast<double>(row.file_bytes) / 1e6),
                   format_measure(median), format_known(row.speedup, "x"),
                   format_tops(add_up(row.report.ledger).model_macs, median),
                   format_known(row.error_percent, "%")});
    if (row.slower_layers.empty()) continue;
    Table layers(
        {{.title = "layer", .narrowest = 12}, {.title = "op", .narrowest = 9}, {"ms lost", right}});
    for (const auto& [name, op, lost_ms] : row.slower_layers) {
      layers.add_row({name, op, format_measure(lost_ms)});
    }
    losses += fmt::format("\n{} is slower than fp32 here, most of all in:\n{}", row.precision,
                          layers.format(width));
  }
  return field("back end", format_backend(rows.front().report)) + '\n' + table.format(width) +
         losses;
}

}  // namespace tachy
