#include <algorithm>
#include <set>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/report.hpp"
#include "report/text.hpp"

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

}  // namespace

std::string format_csv(const Ledger& ledger, const Roofline* roofline) {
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

}  // namespace tachy
