// The page is whole without its script, which only sorts tables.
#include <fmt/core.h>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "report/analysis_tables.hpp"
#include "report/html/markup.hpp"
#include "report/labels.hpp"
#include "report/page_files.hpp"
#include "report/printout.hpp"

namespace tachy::html {
namespace {

constexpr std::string_view legend =
    R"(<p class="legend">Bound by <span><i class="compute"></i>compute</span> )"
    R"(<span><i class="memory"></i>memory</span> <span><i class="overhead"></i>overhead</span></p>)";

std::string markup_of(const Table& table) {
  if (table.rows().empty()) return "";
  const auto class_of = [&](std::size_t column) {
    return table.columns()[column].align == Table::Align::right ? R"( class="number")" : "";
  };
  std::string html = R"(<div class="scroll" tabindex="0"><table><thead><tr>)";
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    html += fmt::format(R"(<th scope="col"{}><button>{}</button></th>)", class_of(column),
                        escape(table.columns()[column].title));
  }
  html += "</tr></thead><tbody>\n";
  for (const std::vector<std::string>& cells : table.rows()) {
    html += "<tr>";
    for (std::size_t column = 0; column < cells.size(); ++column) {
      html += fmt::format("<td{}>{}</td>", class_of(column), escape(cells[column]));
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>";
}

std::string markup_of(const std::vector<SummaryLine>& lines) {
  std::string html = R"(<dl id="figures">)";
  for (const auto& [label, value, remark] : lines) {
    html += fmt::format("<div><dt>{}</dt><dd><b>{}</b> {}</dd></div>", escape(label), escape(value),
                        escape(remark));
  }
  return html + "</dl>\n";
}

std::string markup_of(const std::vector<Advice>& all) {
  std::string items;
  for (const Advice& advice : all) {
    items += fmt::format("<li><h3>{} <small>{}</small></h3><p>{}</p><p><b>Next:</b> {}</p>",
                         escape(advice.rule), format_saving(advice), escape(advice.message),
                         escape(advice.next_step));
    if (!advice.layers.empty()) {
      items += fmt::format("<details><summary>{}</summary>",
                           count_of(std::ssize(advice.layers), "layer"));
      for (const std::string& name : advice.layers) {
        items += fmt::format("<code>{}</code> ", escape(name));
      }
      items += "</details>";
    }
    items += "</li>\n";
  }
  return items.empty() ? "" : fmt::format("<ol>{}</ol>", items);
}

std::string markup_of_warnings(std::span<const std::string> warnings) {
  std::string html;
  for (const std::string& text : warnings) {
    html += fmt::format("<p><b>Warning:</b> {}.</p>", escape(text));
  }
  return html;
}

/// A terminal ends with the figures, where they stay on the screen. A page starts with them.
std::string page_body(const Printout& printout, std::span<const std::string> warnings) {
  std::vector<SummaryLine> figures;
  std::string html;
  for (std::size_t tables = 0; const Printout::Block& block : printout.blocks()) {
    if (const auto* part = std::get_if<Printout::Section>(&block)) {
      html +=
          section(fmt::format("table-{}", ++tables), escape(part->heading), markup_of(part->table));
    } else if (const auto* figure = std::get_if<Printout::Field>(&block)) {
      // A field without a label goes on from the one before.
      if (figure->label.empty() && !figures.empty()) {
        figures.back().remark = figure->value;
      } else {
        figures.push_back({figure->label, figure->value});
      }
    } else if (const auto* paragraph = std::get_if<Printout::Paragraph>(&block)) {
      html += fmt::format("<p>{}</p>\n", escape(paragraph->lead + paragraph->text));
    } else if (const auto* commands = std::get_if<Printout::Commands>(&block)) {
      for (const std::string_view line : split_lines(commands->lines)) {
        html += fmt::format("<p><code>{}</code></p>\n", escape(line));
      }
    }
  }
  return markup_of(figures) + markup_of_warnings(warnings) + html;
}

std::string page_body(const AnalysisTables& tables) {
  const Ledger& ledger = tables.report().ledger;
  const Analysis& analysis = tables.analysis();
  std::string notes;
  for (const std::string& note : tables.notes()) notes += fmt::format("<p>{}</p>", escape(note));
  if (const std::optional<Origin>& origin = tables.report().origin) {
    if (!origin->command.empty())
      notes += fmt::format("<p><code>{}</code></p>", escape(origin->command));
  }
  const std::string dots =
      fmt::format(R"(<p class="legend">A dot is a layer with MACs, {}.</p>)",
                  tables.is_timed() ? "sized by its time" : "where it would be at its floor");
  return markup_of(tables.summary()) + markup_of_warnings(all_warnings(tables.report())) +
         R"(<div class="charts">)" +
         section("roofline", "Roofline", roofline_plot(ledger, analysis), dots) +
         section("times", tables.is_timed() ? "Time per layer" : "Floor per layer",
                 time_chart(ledger, analysis.roofline, tables.is_timed()), legend) +
         "</div>" + section("advice", "Advice", markup_of(analysis.advice)) +
         section("layers", "Layers", markup_of(tables.layers(std::nullopt))) +
         section("omitted", "Left out of the totals", markup_of(omission_table(ledger))) +
         section("paths", "Paths", markup_of(tables.paths())) +
         section("floors", "Floors by precision", markup_of(tables.floors())) +
         section("notes", "Notes", notes) +
         section("fallbacks", "DLA", markup_of(tables.fallbacks()));
}

std::string page(std::string_view title, std::string_view subtitle, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<title>{0} - Tachy</title>
<style>
{1}</style>
</head>
<body>
<header><h1>{0}</h1><p>{2}</p></header>
<main>
{3}</main>
<script>
{4}</script>
</body>
</html>
)",
                     escape(title), page_files::page_css, escape(subtitle), body,
                     page_files::page_js);
}

}  // namespace

std::string section(std::string_view id, std::string_view heading, std::string_view body,
                    std::string_view caption) {
  if (body.empty()) return "";
  return fmt::format("<section id=\"{}\"><h2>{}</h2>{}{}</section>\n", id, heading, body, caption);
}

std::string escape(std::string_view text) {
  constexpr std::string_view special = "&<>\"'";
  std::string escaped;
  for (const char character : printable(text)) {
    if (special.find(character) == std::string_view::npos) {
      escaped += character;
    } else {
      escaped += fmt::format("&#{};", static_cast<int>(character));
    }
  }
  return escaped;
}

}  // namespace tachy::html

namespace tachy {

std::string format_html(const LedgerReport& report, std::string_view title) {
  const AnalysisTables tables(report);
  return html::page(title, tables.analysis().device.title, html::page_body(tables));
}

std::string format_html(const Printout& printout, std::string_view title,
                        std::span<const std::string> warnings, std::string_view charts) {
  return html::page(title, "", html::page_body(printout, warnings).append(charts));
}

}  // namespace tachy
