#include <algorithm>
#include <cmath>

#include "ledger/totals.hpp"
#include "report/json_document.hpp"
#include "report/report.hpp"

namespace tachy {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const BoundPort& port) {
  return {{"name", port.name},
          {"type", name_of(port.type.type)},
          {"shape", port.is_dynamic ? Json() : Json(port.type.shape)}};
}

Json json_of(const LedgerRow& row) {
  const auto if_planned = [&](const auto& value) { return row.is_dynamic ? Json() : Json(value); };
  return {{"name", row.name},
          {"op", text_or_null(row.op)},
          {"sources", row.sources},
          {"input_shapes", if_planned(row.input_shapes)},
          {"output_shapes", if_planned(row.output_shapes)},
          {"precision", if_planned(text_or_null(row.precision))},
          {"tactic", text_or_null(row.tactic)},
          {"model_macs", or_null(row.model_macs)},
          {"executed_macs", or_null(row.executed_macs)},
          {"other_ops", or_null(row.other_ops)},
          {"bytes", or_null(row.bytes)},
          {"time_ms", or_null(row.time_ms)}};
}

Json json_of(const Omission& node) {
  return {{"name", node.name}, {"op", node.op}, {"reason", node.reason}};
}

Json json_of(const PathUse& use) {
  const std::optional<Figure>& peak = use.peak_tops;
  return {{"unit", use.path.unit},
          {"source_type", text_or_null(use.path.source_type)},
          {"accumulator_type", text_or_null(use.path.accumulator_type)},
          {"model_macs", or_null(use.model_macs)},
          {"executed_ops", or_null(use.executed_ops)},
          {"estimated", use.is_estimate},
          {"time_ms", or_null(use.time_ms)},
          {"peak_tops", peak ? Json(peak->value) : Json()},
          {"peak_basis", peak ? Json(name_of(peak->basis)) : Json()},
          {"utilisation", or_null(use.utilisation)}};
}

Json json_of(const CountedOps& counted) {
  return {{"unit", counted.path.unit},
          {"source_type", counted.path.source_type},
          {"accumulator_type", counted.path.accumulator_type},
          {"executed_ops", counted.ops},
          {"estimated", counted.is_estimate}};
}

Json json_of(const PrecisionFloor& floor) {
  return {{"precision", floor.peak.precision},
          {"peak_tops", floor.peak.tops.value},
          {"native", floor.peak.is_native},
          {"macs_ms", floor.macs_ms},
          {"floor_ms", floor.floor_ms}};
}

Json json_of(const Advice& advice) {
  return {{"rule", advice.rule},
          {"layers", advice.layers},
          {"message", advice.message},
          {"next_step", advice.next_step},
          {"saving_ms", or_null(advice.saving_ms)},
          {"flags", advice.flags}};
}

Json json_of(const ReportedLatency& latency) {
  return {{"min", or_null(latency.min)},
          {"median", latency.median},
          {"p90", or_null(latency.p90)},
          {"p99", or_null(latency.p99)}};
}

template <class Range>
Json json_array(const Range& items) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(json_of(item));
  return array;
}

void add_benchmark(Json& document, const Benchmark& benchmark) {
  const Latency& latency = benchmark.latency;
  document["latency_ms"] =
      json_of(ReportedLatency{latency.min, latency.median, latency.p90, latency.p99});
  document["device_ms"] = or_null(benchmark.device_ms);
  document["runs"] = latency.runs;
  if (latency.streams > 1) document["streams"] = latency.streams;
  document["steady"] = latency.is_steady();
  document["throughput_per_second"] = latency.runs_per_second();
  document["load_ms"] = or_null(benchmark.load_ms);
  document["peak_memory_bytes"] = or_null(benchmark.peak_memory_bytes);
}

void add_roof(Json& layer, const LedgerRow& row, const Roofline& roofline, std::size_t index) {
  const RowRoof& roof = roofline.rows[index];
  layer["effective_tops"] = or_null(roof.effective_tops);
  layer["utilisation"] = or_null(roof.utilisation);
  layer["floor_ms"] = or_null(roof.floor_ms);
  layer["bound"] = roof.bound ? Json(name_of(*roof.bound)) : Json();
  layer["floors_ms"] = Json::object();
  for (const PrecisionFloor& floor : roofline.floors) {
    layer["floors_ms"][floor.peak.precision] = or_null(floor.row_ms[index]);
  }
  layer["fallback"] = nullptr;
  if (const std::optional<Fallback>& fallback = row.fallback) {
    layer["fallback"] = {
        {"rule", fallback->rule}, {"reason", fallback->reason}, {"whole", fallback->is_whole}};
  }
}

void add_analysis(Json& document, const Ledger& ledger, const Analysis& analysis) {
  const Roofline& roofline = analysis.roofline;
  for (std::size_t index = 0; index < ledger.rows.size(); ++index) {
    add_roof(document["layers"][index], ledger.rows[index], roofline, index);
  }
  document["advice"] = json_array(analysis.advice);
  document["floor_ms"] = or_null(roofline.floor_ms);
  document["floors"] = json_array(roofline.floors);
  document["device"] = analysis.device.peaks.empty() ? Json() : json_of(analysis.device);
  document["dla"] = nullptr;
  if (const std::optional<DlaSplit>& split = ledger.dla) {
    document["dla"] = {{"parts", split->parts}, {"hand_overs", split->hand_overs}};
  }
}

void add_origin(Json& document, const Ledger& ledger, const Origin& origin) {
  const Totals totals = add_up(ledger);
  const bool is_counted = origin.counts_executed_ops
                              ? totals.executed_ops.complete && totals.other_ops.complete
                              : totals.model_macs.complete;
  document["complete"] = is_counted && !origin.has_gaps;
  if (!origin.counts_executed_ops) document["executed_macs"] = document["executed_ops"] = nullptr;
  for (std::size_t index = 0; index < ledger.rows.size(); ++index) {
    const LedgerRow& row = ledger.rows[index];
    Json& layer = document["layers"][index];
    if (row.input_shapes.empty()) layer["input_shapes"] = nullptr;
    if (row.output_shapes.empty()) layer["output_shapes"] = nullptr;
    layer["unit"] = row.path ? Json(row.path->unit) : Json();
    layer["executed_ops"] = or_null(executed_ops_of(row));
    layer["paths"] = json_array(row.counted);
  }
  if (origin.latency) document["latency_ms"] = json_of(*origin.latency);
  document["tool"] = origin.tool;
  document["reported_device"] = text_or_null(origin.device);
  document["time_basis"] = text_or_null(origin.time_basis);
  for (const Fact& fact : origin.facts) {
    std::visit([&](auto value) { document[Json::json_pointer('/' + fact.key)] = value; },
               fact.value);
  }
  if (Json& dla = document["dla"]; dla.is_object()) dla.emplace("hand_overs", nullptr);
  document["notes"] = origin.notes;
  document["command"] = text_or_null(origin.command);
}

Json document_of(const LedgerReport& report) {
  const auto if_planned = [&](const auto& value) {
    return report.backend.empty() ? Json() : Json(value);
  };
  const std::optional<double> median =
      report.benchmark ? std::optional(report.benchmark->latency.median_interval()) : std::nullopt;
  const Roofline roofline =
      report.analysis ? report.analysis->roofline : roofline_of(report.ledger, {}, median);
  const Totals totals = add_up(report.ledger);
  Json document{{"schema_version", schema_version},
                {"backend", if_planned(report.backend)},
                {"instruction_set", if_planned(report.instruction_set)},
                {"threads", if_planned(report.threads)},
                {"complete", totals.model_macs.complete && totals.other_ops.complete &&
                                 (report.backend.empty() || totals.executed_macs.complete)},
                {"parameters", or_null(report.ledger.parameters)},
                {"model_macs", or_null(totals.model_macs.value())},
                {"executed_macs", or_null(totals.executed_macs.value())},
                {"executed_ops", or_null(totals.executed_ops.value())},
                {"other_ops", or_null(totals.other_ops.value())},
                {"effective_tops", or_null(roofline.effective_tops)},
                {"utilisation", or_null(roofline.utilisation)},
                {"latency_ms", nullptr}};
  if (report.benchmark) {
    add_benchmark(document, *report.benchmark);
  } else if (roofline.latency_ms) {
    document["latency_ms"] = json_of(ReportedLatency{.median = *roofline.latency_ms});
  }
  document["paths"] = json_array(roofline.paths);
  document["inputs"] = json_array(report.inputs);
  document["outputs"] = json_array(report.outputs);
  document["preprocessing"] = nullptr;
  for (auto [name, value] : report.preprocessing) {
    std::ranges::replace(name, '-', '_');
    document["preprocessing"][name] = value;
  }
  document["layers"] = json_array(report.ledger.rows);
  document["omitted"] = json_array(report.ledger.omitted);
  document["warnings"] = all_warnings(report);
  document["advice"] = Json::array();
  if (report.analysis) add_analysis(document, report.ledger, *report.analysis);
  if (report.origin) add_origin(document, report.ledger, *report.origin);
  return document;
}

}  // namespace

std::string format_json(const LedgerReport& report) {
  return json_text(document_of(report)) + '\n';
}

std::string format_json(std::span<const PrecisionRow> rows) {
  Json document{{"precisions", Json::array()}};
  for (const PrecisionRow& row : rows) {
    Json entry{{"precision", row.precision},
               {"file_bytes", row.file_bytes},
               {"speedup", or_null(row.speedup)},
               {"error_percent", or_null(row.error_percent)},
               {"slower_layers", Json::array()}};
    for (const auto& [name, op, lost_ms] : row.slower_layers) {
      entry["slower_layers"].push_back({{"name", name}, {"op", op}, {"lost_ms", lost_ms}});
    }
    entry.update(document_of(row.report));
    document["precisions"].push_back(std::move(entry));
  }
  return document_text(document);
}

std::string format_trace(const LedgerReport& report, std::string_view title) {
  Json events = Json::array();
  events.push_back(
      {{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", title}}}});
  // Viewers count whole nanoseconds, and take a slice that overlaps the last by one for its child.
  double start_ns = 0;
  for (std::size_t index = 0; index < report.ledger.rows.size(); ++index) {
    const LedgerRow& row = report.ledger.rows[index];
    const double ns = std::round(row.time_ms.value_or(0) * 1e6);
    if (ns == 0) continue;
    Json details{{"op", row.op},
                 {"sources", row.sources},
                 {"precision", row.precision},
                 {"tactic", row.tactic},
                 {"model_macs", or_null(row.model_macs)},
                 {"executed_macs", or_null(row.executed_macs)},
                 {"bytes", or_null(row.bytes)}};
    if (report.analysis) {
      const RowRoof& roof = report.analysis->roofline.rows[index];
      details["effective_tops"] = or_null(roof.effective_tops);
      details["utilisation"] = or_null(roof.utilisation);
      details["bound"] = roof.bound ? Json(name_of(*roof.bound)) : Json();
    }
    events.push_back({{"name", row.name},
                      {"cat", row.op},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", start_ns / 1e3},
                      {"dur", ns / 1e3},
                      {"args", std::move(details)}});
    start_ns += ns;
  }
  return json_text({{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}}, -1) + '\n';
}

}  // namespace tachy
