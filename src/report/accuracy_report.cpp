#include <fmt/core.h>

#include "base/numbers.hpp"
#include "report/json_document.hpp"
#include "report/results.hpp"
#include "tasks/class_names.hpp"

namespace tachy {
namespace {

Json json_of_metrics(const Accuracy& accuracy) {
  Json metrics{{"task", word_for(accuracy.task)}, {"samples", accuracy.samples}};
  for (const Metric& metric : accuracy.metrics) metrics[metric.key] = metric.value;
  return metrics;
}

Json json_of_classes(const AccuracyReport& report) {
  Json classes = Json::array();
  for (const ClassAccuracy& each : report.accuracy.classes) {
    Json row{{"class_id", each.class_id},
             {"name", name_of_class(report.class_names, each.class_id)},
             {report.accuracy.counted, each.count}};
    for (const Metric& metric : each.metrics) row[metric.key] = metric.value;
    classes.push_back(std::move(row));
  }
  return classes;
}

Json json_of_confusion(const Confusion& confusion) {
  const auto class_or_null = [](std::int64_t id) {
    return id == background_class ? Json() : Json(id);
  };
  Json cells = Json::array();
  for (const auto& [classes, count] : confusion) {
    cells.push_back({{"labelled", class_or_null(classes.first)},
                     {"predicted", class_or_null(classes.second)},
                     {"count", count}});
  }
  return cells;
}

Table table_of_classes(const AccuracyReport& report) {
  const Accuracy& accuracy = report.accuracy;
  std::vector<Table::Column> columns{{"class", Table::Align::left, 12},
                                     {accuracy.counted, Table::Align::right}};
  for (const Metric& metric : accuracy.classes.front().metrics)
    columns.push_back({metric.title, Table::Align::right});
  Table table(std::move(columns));
  for (const ClassAccuracy& each : accuracy.classes) {
    std::vector cells{name_of_class(report.class_names, each.class_id), format_count(each.count)};
    for (const Metric& metric : each.metrics) cells.push_back(fmt::format("{:.2f}", metric.value));
    table.add_row(std::move(cells));
  }
  return table;
}

}  // namespace

Printout printout_of(const AccuracyReport& report, std::size_t /*width*/) {
  const PredictionLimits& limits = report.limits;
  Printout printout;
  printout.add_table_and_gap("Classes", table_of_classes(report));
  printout.add_field("samples", format_count(report.accuracy.samples));
  if (finds_boxes(report.accuracy.task)) {
    printout.add_field("protocol", std::string(word_for(report.protocol)));
    printout.add_field("", fmt::format("--confidence {} --iou {} --max-boxes {}", limits.confidence,
                                       limits.iou, limits.most_boxes));
  }
  for (const Metric& metric : report.accuracy.metrics) {
    printout.add_field(metric.title, fmt::format("{:.2f}", metric.value));
  }
  return printout;
}

std::string format_json(const AccuracyReport& report) {
  Json document = json_of_metrics(report.accuracy);
  if (report.accuracy.task != ModelTask::classify) document["protocol"] = word_for(report.protocol);
  if (finds_boxes(report.accuracy.task)) {
    document["confidence"] = as_written(report.limits.confidence);
    document["iou"] = as_written(report.limits.iou);
    document["max_boxes"] = report.limits.most_boxes;
  }
  document["classes"] = json_of_classes(report);
  document["confusion"] = json_of_confusion(report.accuracy.confusion);
  document["warnings"] = report.warnings;
  return document_text(document);
}

std::string format_csv(const AccuracyReport& report) { return csv_text(json_of_classes(report)); }

}  // namespace tachy
