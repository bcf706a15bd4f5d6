#include "report/comparison_report.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/numbers.hpp"
#include "report/json_document.hpp"
#include "report/table.hpp"
#include "report/text.hpp"

namespace tachy {
namespace {

std::string format_error(double error) { return error == 0 ? "0" : fmt::format("{:.2e}", error); }

std::vector<Table::Column> with_error_columns(std::vector<Table::Column> columns) {
  columns.push_back({"largest error", Table::Align::right, 0, 1});
  columns.push_back({"relative L2", Table::Align::right});
  columns.push_back({"cosine", Table::Align::right, 0, 2});
  columns.push_back({"", Table::Align::left, 8});
  return columns;
}

std::vector<std::string> with_error_cells(std::vector<std::string> cells,
                                          const Difference& difference, std::string remark = "") {
  const std::optional<double> cosine = difference.cosine();
  const auto if_compared = [&](const std::string& text) {
    return difference.is_empty() ? "?" : text;
  };
  cells.push_back(if_compared(format_error(difference.largest_error())));
  cells.push_back(if_compared(format_error(difference.relative_l2())));
  cells.push_back(if_compared(cosine ? fmt::format("{:.7f}", *cosine) : "?"));
  const auto add_remark = [&](std::int64_t count, std::string_view what) {
    if (count != 0) remark += fmt::format("{}{} {}", remark.empty() ? "" : ", ", count, what);
  };
  add_remark(difference.non_finite(), "NaN or infinite");
  add_remark(difference.other_shapes(), "of another shape");
  cells.push_back(remark);
  return cells;
}

Json with_errors(Json entry, const Difference& difference) {
  const auto if_compared = [&](const Json& value) {
    return difference.is_empty() ? Json() : value;
  };
  entry["largest_error"] = if_compared(difference.largest_error());
  entry["relative_l2"] = if_compared(difference.relative_l2());
  entry["cosine"] = if_compared(or_null(difference.cosine()));
  entry["non_finite"] = difference.non_finite();
  entry["other_shapes"] = difference.other_shapes();
  return entry;
}

std::optional<double> percent_agreeing(const Agreement& agreement) {
  if (agreement.total == 0) return std::nullopt;
  return 100 * static_cast<double>(agreement.agreeing) / static_cast<double>(agreement.total);
}

}  // namespace

std::string format_comparison(const Comparison& comparison, std::size_t width) {
  std::string text;
  if (!comparison.layers.empty()) {
    Table layers(with_error_columns(
        {{.title = "layer", .narrowest = 16}, {.title = "op", .narrowest = 6, .drop_order = 3}}));
    for (std::size_t index = 0; index < comparison.layers.size(); ++index) {
      const LayerDifference& row = comparison.layers[index];
      layers.add_row(with_error_cells({row.name, row.op}, row.difference,
                                      index == comparison.entry ? "<- enters" : ""));
    }
    text += layers.format(width) + '\n';
  }
  Table outputs(with_error_columns({{.title = "output", .narrowest = 16}}));
  for (const OutputDifference& row : comparison.outputs) {
    outputs.add_row(with_error_cells({row.name}, row.difference));
  }
  text += outputs.format(width) + '\n' + field("samples", format_count(comparison.samples));

  const Agreement& agreement = comparison.agreement;
  if (const std::optional<double> percent = percent_agreeing(agreement)) {
    text += field(agreement.task == ModelTask::classify ? "same top-1" : "shared boxes",
                  fmt::format("{:.2f}% ({} of {})", *percent, agreement.agreeing, agreement.total));
  } else if (agreement.task == ModelTask::detect) {
    text += field("shared boxes", "neither side found any");
  }
  if (comparison.entry) {
    const LayerDifference& row = comparison.layers[*comparison.entry];
    const std::string change =
        row.difference.non_finite() != 0
            ? "the first NaN or infinity"
            : fmt::format("relative L2 from {} to {}", format_error(row.inherited),
                          format_error(row.difference.relative_l2()));
    text +=
        field("error enters at", printable(fmt::format("'{}' ({}): {}", row.name, row.op, change)));
    const auto is_rounding = [](const LayerDifference& each) {
      return each.difference.non_finite() == 0 && each.difference.relative_l2() < 1e-5;
    };
    if (std::ranges::all_of(comparison.layers, is_rounding)) {
      text += field("", "but no layer is off by more than float32's rounding explains");
    }
  }
  return text;
}

std::string format_json(const Comparison& comparison, std::span<const std::string> warnings) {
  const Agreement& agreement = comparison.agreement;
  const auto agreement_of = [&](ModelTask task) {
    return agreement.task == task ? or_null(percent_agreeing(agreement)) : Json();
  };
  Json document{{"samples", comparison.samples},
                {"top1_agreement", agreement_of(ModelTask::classify)},
                {"box_agreement", agreement_of(ModelTask::detect)},
                {"error_enters_at",
                 comparison.entry ? Json(comparison.layers[*comparison.entry].name) : Json()},
                {"outputs", Json::array()},
                {"layers", Json::array()}};
  for (const OutputDifference& row : comparison.outputs) {
    document["outputs"].push_back(with_errors({{"name", row.name}}, row.difference));
  }
  for (const LayerDifference& row : comparison.layers) {
    Json entry =
        with_errors({{"name", row.name}, {"op", row.op}, {"tensor", row.tensor}}, row.difference);
    entry["inherited_l2"] = row.inherited;
    document["layers"].push_back(entry);
  }
  document["warnings"] = warnings;
  return document_text(document);
}

}  // namespace tachy
