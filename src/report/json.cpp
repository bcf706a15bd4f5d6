#include "base/arithmetic.hpp"
#include "ledger/totals.hpp"
#include "report/json_document.hpp"
#include "report/precision_table.hpp"
#include "report/report.hpp"

namespace tachy {
namespace {

Json json_of(const BoundPort& port) {
  return {{"name", port.name},
          {"type", name_of(port.type.type)},
          {"shape", port.is_late ? Json() : Json(port.type.shape)}};
}

Json json_of(const LedgerRow& row) {
  const auto if_planned = [&](const auto& value) { return row.is_late ? Json() : Json(value); };
  return {{"name", row.name},
          {"op", row.op},
          {"sources", row.sources},
          {"input_shapes", if_planned(row.input_shapes)},
          {"output_shapes", if_planned(row.output_shapes)},
          {"precision", if_planned(row.precision)},
          {"tactic", row.tactic},
          {"model_macs", or_null(row.model_macs)},
          {"executed_macs", or_null(row.executed_macs)},
          {"other_ops", or_null(row.other_ops)},
          {"bytes", or_null(row.bytes)},
          {"time_ms", or_null(row.time_ms)}};
}

Json json_of(const Omission& node) {
  return {{"name", node.name}, {"op", node.op}, {"reason", node.reason}};
}

Json json_of(const std::pair<const ExecutionPath, std::int64_t>& path_and_macs) {
  const auto& [path, macs] = path_and_macs;
  return {{"unit", path.unit},
          {"source_type", path.source_type},
          {"accumulator_type", path.accumulator_type},
          {"executed_ops", checked_multiply(macs, 2)},
          {"peak_tops", nullptr},
          {"peak_basis", nullptr},
          {"utilisation", nullptr}};
}

template <class Range>
Json json_array(const Range& items) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(json_of(item));
  return array;
}

void add_benchmark(Json& document, const Benchmark& benchmark, std::int64_t model_macs) {
  const Latency& latency = benchmark.latency;
  document["effective_tops"] = or_null(tera_ops_per_second(model_macs, latency.median));
  document["latency_ms"] = {
      {"min", latency.min}, {"median", latency.median}, {"p90", latency.p90}, {"p99", latency.p99}};
  document["runs"] = latency.runs;
  document["steady"] = latency.is_steady();
  document["throughput_per_second"] = latency.runs_per_second();
  document["load_ms"] = benchmark.load_ms;
  document["peak_memory_bytes"] = or_null(benchmark.peak_memory_bytes);
}

Json document_of(const Report& report) {
  const Totals totals = add_up(report.ledger);
  const std::optional<std::int64_t> executed_macs = totals.executed_macs.value();
  Json document{
      {"schema_version", schema_version},
      {"backend", report.backend},
      {"instruction_set", report.instruction_set},
      {"threads", report.threads},
      {"complete",
       totals.model_macs.complete && totals.executed_macs.complete && totals.other_ops.complete},
      {"parameters", or_null(report.ledger.parameters)},
      {"model_macs", or_null(totals.model_macs.value())},
      {"executed_macs", or_null(executed_macs)},
      {"executed_ops", executed_macs ? Json(checked_multiply(*executed_macs, 2)) : Json()},
      {"other_ops", or_null(totals.other_ops.value())},
      {"effective_tops", nullptr},
      {"latency_ms", nullptr}};
  if (report.benchmark) add_benchmark(document, *report.benchmark, totals.model_macs.known);
  document["paths"] = json_array(totals.executed_macs_by_path);
  document["inputs"] = json_array(report.inputs);
  document["outputs"] = json_array(report.outputs);
  document["preprocessing"] = nullptr;
  for (const auto& [name, value] : report.preprocessing) document["preprocessing"][name] = value;
  document["layers"] = json_array(report.ledger.rows);
  document["omitted"] = json_array(report.ledger.omitted);
  document["advice"] = Json::array();
  return document;
}

}  // namespace

std::string format_json(const Report& report) { return json_text(document_of(report)) + '\n'; }

std::string format_json(std::span<const PrecisionRow> rows) {
  Json document{{"schema_version", schema_version}, {"precisions", Json::array()}};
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
  return json_text(document) + '\n';
}

}  // namespace tachy
