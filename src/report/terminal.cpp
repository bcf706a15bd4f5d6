// Ledgers, benchmarks and analyses, laid out for people.
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "ledger/totals.hpp"
#include "report/analysis_tables.hpp"
#include "report/labels.hpp"
#include "report/report.hpp"

namespace tachy {
namespace {

std::string format_share(std::optional<std::int64_t> macs, std::int64_t total) {
  if (!macs) return "?";
  if (*macs == 0) return "";
  return fmt::format("{:.1f}%", 100 * static_cast<double>(*macs) / static_cast<double>(total));
}

std::string format_backend(const LedgerReport& report) {
  return fmt::format("{} ({}), {} thread{}", report.backend, report.instruction_set, report.threads,
                     report.threads == 1 ? "" : "s");
}

Table port_table(const LedgerReport& report) {
  Table table({{.title = "port"}, {.title = "name", .narrowest = 10}, {"type"}, {"shape"}});
  const auto add = [&](const char* role, const BoundPort& port) {
    table.add_row({role, port.name, std::string(name_of(port.type.type)),
                   port.is_dynamic ? "?" : format_shape(port.type.shape)});
  };
  for (const BoundPort& port : report.inputs) add("input", port);
  for (const BoundPort& port : report.outputs) add("output", port);
  return table;
}

enum class Labels : std::uint8_t { whole, shortened };

Table row_table(const LedgerReport& report, std::int64_t model_macs, std::size_t width,
                Labels labels) {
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
    const auto if_planned = [&](const std::string& text) { return row.is_dynamic ? "?" : text; };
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

Printout ledger_printout(const LedgerReport& report, std::size_t width) {
  const Ledger& ledger = report.ledger;
  const Totals totals = add_up(ledger);
  Printout printout;
  printout.add_table_and_gap("Ports", port_table(report));
  if (!report.preprocessing.empty()) {
    Table options({{.title = "preprocessing"}, {.title = "value", .narrowest = 8}});
    for (const auto& [name, value] : report.preprocessing) options.add_row({name, value});
    printout.add_table_and_gap("Preprocessing", std::move(options));
  }
  Table rows = row_table(report, totals.model_macs.known, width, Labels::whole);
  if (!rows.fits(width))
    rows = row_table(report, totals.model_macs.known, width, Labels::shortened);
  printout.add_table_and_gap("Layers", std::move(rows));
  if (!ledger.omitted.empty())
    printout.add_table_and_gap("Left out of the totals", omission_table(ledger));
  printout.add_field("planned for", format_backend(report));
  printout.add_field("parameters", format_count(ledger.parameters));
  printout.add_field("model MACs", format_total(totals.model_macs));
  printout.add_field("executed MACs", format_total(totals.executed_macs));
  printout.add_field("other ops", format_total(totals.other_ops));
  return printout;
}

std::string format_advice(const Advice& advice, std::size_t rank, std::size_t width) {
  constexpr std::size_t most_named = 5;
  std::string text = fmt::format("{}. {}: {}\n", rank, advice.rule, format_saving(advice));
  text += wrap("   ", advice.message, width);
  if (!advice.layers.empty()) {
    // A vendor's name for a layer may list all its nodes.
    constexpr std::size_t longest_name = 100;
    std::vector<std::string> named(std::min(advice.layers.size(), most_named));
    for (std::size_t index = 0; index < named.size(); ++index) {
      named[index] = elide(printable(advice.layers[index]), longest_name);
    }
    const std::size_t others = advice.layers.size() - named.size();
    text += wrap("   layers: ",
                 fmt::format("{}{}", fmt::join(named, ", "),
                             others == 0 ? "" : fmt::format(" and {} more", others)),
                 width);
  }
  // A command is never wrapped, so that it can be copied.
  const std::string_view step = advice.next_step;
  const std::size_t command = step.find(" tachy export ");
  text += wrap("   next:   ", step.substr(0, command), width);
  if (command == std::string_view::npos) return text;
  return text + fmt::format("{:12}{}\n", "", printable(step.substr(command)));
}

}  // namespace

Printout printout_of(const LedgerReport& report, std::size_t width) {
  if (!report.benchmark) return ledger_printout(report, width);
  const auto& [latency, load_ms, peak_bytes, device_ms] = *report.benchmark;
  const Totals totals = add_up(report.ledger);

  Printout printout;
  printout.add_field("back end", format_backend(report));
  for (const BoundPort& port : report.inputs) {
    printout.add_field("input", fmt::format("{}: {}", port.name, format_type(port.type)));
  }
  if (latency.streams > 1) printout.add_field("streams", format_count(latency.streams));
  printout.add_field("runs", format_count(latency.runs));
  printout.add_field("latency (ms)",
                     fmt::format("min {}  median {}  p90 {}  p99 {}", format_measure(latency.min),
                                 format_measure(latency.median), format_measure(latency.p90),
                                 format_measure(latency.p99)));
  if (device_ms) printout.add_field("on the GPU", format_measure(device_ms) + " ms");
  printout.add_field("throughput", format_measure(latency.runs_per_second()) + " runs/s");
  printout.add_field("model MACs", format_total(totals.model_macs));
  printout.add_field("executed MACs", format_total(totals.executed_macs));
  printout.add_field("effective TOPS", format_tops(totals.model_macs, latency.median_interval()));
  printout.add_field("load time", format_measure(load_ms) + " ms");
  printout.add_field(
      "peak memory",
      peak_bytes ? format_measure(static_cast<double>(*peak_bytes) / 0x1p20) + " MiB" : "?");
  return printout;
}

Printout printout_of(std::span<const PrecisionRow> rows, std::size_t /*width*/) {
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
  for (const PrecisionRow& row : rows) {
    TACHY_ASSERT(row.report.benchmark.has_value());
    const Latency& latency = row.report.benchmark->latency;
    table.add_row({row.precision, format_measure(static_cast<double>(row.file_bytes) / 1e6),
                   format_measure(latency.median), format_known(row.speedup, "x"),
                   format_tops(add_up(row.report.ledger).model_macs, latency.median_interval()),
                   format_known(row.error_percent, "%")});
  }

  Printout printout;
  printout.add_field("back end", format_backend(rows.front().report));
  printout.add_gap();
  printout.add_table("Precisions", std::move(table));
  for (const PrecisionRow& row : rows) {
    if (row.slower_layers.empty()) continue;
    Table layers(
        {{.title = "layer", .narrowest = 12}, {.title = "op", .narrowest = 9}, {"ms lost", right}});
    for (const auto& [name, op, lost_ms] : row.slower_layers) {
      layers.add_row({name, op, format_measure(lost_ms)});
    }
    printout.add_gap();
    printout.add_paragraph(row.precision + " is slower than fp32 here, most of all in:");
    printout.add_table("Slower in " + row.precision, std::move(layers));
  }
  return printout;
}

// What matters most comes last, where it stays on the screen.
std::string format_analysis(const LedgerReport& report, std::size_t width) {
  const AnalysisTables tables(report);
  std::string text;
  for (const Table& table : {tables.layers(width), omission_table(report.ledger),
                             tables.fallbacks(), tables.paths(), tables.floors()}) {
    if (!table.rows().empty()) text += table.format(width) + '\n';
  }
  const std::vector<std::string> notes = tables.notes();
  for (const std::string& note : notes) text += wrap("", note, width);
  if (report.origin && !report.origin->command.empty()) {
    text += fmt::format("  {}\n", report.origin->command);
  }
  if (!notes.empty()) text += '\n';

  const Analysis& analysis = tables.analysis();
  const auto add_field = [&](std::string_view label, std::string_view value) {
    text += wrap(fmt::format("{:<16}", label), value, width);
  };
  if (!analysis.device.title.empty()) add_field("device", analysis.device.title);
  for (const auto& [label, value, remark] : tables.summary()) {
    add_field(label, fmt::format("{} {}", value, remark));
  }
  for (std::size_t index = 0; index < analysis.advice.size(); ++index) {
    text += '\n' + format_advice(analysis.advice[index], index + 1, width);
  }
  return text;
}

}  // namespace tachy
